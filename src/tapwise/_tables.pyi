available_isas: tuple[str, ...]
isa: str

def is_compiled(name: str, dtype: str) -> bool: ...

__pyx_capi__: dict[str, object]
