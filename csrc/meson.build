fs = import('fs')

reals = ['float32', 'float64']
complexes = ['complex64', 'complex128']
every = reals + complexes

# The registry. Each file is compiled once per dtype listed and per instruction set, and exports
# one table under its own stem: TW_EXPORT(stem, table).
units = {
  'regression/regression.c': ['float64'],
  'core/stream.c': every,
  'filters/lms.c': every,
  'filters/nlms.c': every,
  'filters/rls.c': every,
  'filters/lattice.c': every,
  'filters/sign_error.c': every,
  'filters/sign_data.c': every,
  'filters/lmf.c': every,
  'filters/nlmf.c': every,
  'filters/gmcc.c': every,
  'filters/llncosh.c': every,
  'filters/gngd.c': every,
  'filters/mathews.c': every,
  'filters/variable_step.c': every,
  'filters/ipnlms.c': every,
  'filters/affine_projection.c': every,
  'filters/block_lms.c': every,
  'filters/centred_nlms.c': ['float64', 'complex128'],
  'dropin/live_row.c': ['float64', 'complex128'],
  'dropin/subbands.c': ['complex64'],
  'filters/filtered_x.c': every,
  'filters/hum.c': reals,
  'equalizer/equalizer.c': every,
  'equalizer/slicer.c': every,
  'narx/narx.c': ['float64'],
  'learning/pca.c': ['float64'],
  'learning/descent.c': ['float64'],
  'filters/krlst.c': reals,
  'filters/qklms.c': reals,
  'core/fft.c': every,
  'filters/echo.c': every,
  'filters/frequency_lms.c': every,
}

# Compiled likewise, but called by the files above and not by the bindings.
engines = ['core/transversal.c', 'engine/gain_filter.c', 'engine/gain_bank.c']

isa_flags = {
  'baseline': ['-DVECTOR_BYTES=16'],
  'avx2': ['-DVECTOR_BYTES=32', '-mavx2', '-mfma'],
  'avx512': ['-DVECTOR_BYTES=64', '-mavx2', '-mfma', '-mavx512f', '-mavx512dq', '-mavx512vl',
             '-mavx512bw'],
  'wide': ['-DVECTOR_BYTES=64', '-Wno-psabi'],
}
isas = get_option('isas')
if isas == ['native']
  isas = host_machine.cpu_family() == 'x86_64' ? ['baseline', 'avx2', 'avx512'] : ['baseline']
endif

# ISO C mode forbids fused multiply-adds unless contraction is asked for.
float_flags = []
foreach flag : ['-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math']
  float_flags += cc.get_id() == 'clang-cl' ? '/clang:' + flag : flag
endforeach

csrc = include_directories('.')
variants = []
entries = []
foreach isa : isas
  foreach dtype : every
    sources = engines
    foreach path, dtypes : units
      if dtype in dtypes
        sources += path
        entries += 'X(@0@, @1@, @2@)'.format(fs.stem(path), dtype, isa)
      endif
    endforeach
    variants += static_library(dtype + '_' + isa, sources,
      c_args: float_flags + isa_flags[isa] + [
        '-DTW_VARIANT=@0@_@1@'.format(dtype, isa),
        '-DREAL_BYTES=@0@'.format(dtype in ['float32', 'complex64'] ? 4 : 8),
        '-DIS_COMPLEX=@0@'.format(dtype in complexes ? 1 : 0),
      ],
      gnu_symbol_visibility: 'hidden', pic: true)
  endforeach
endforeach

configure_file(output: 'registry.h', configuration: {'TW_TABLES(X)': ' '.join(entries)})
kernels = static_library('kernels', 'cpu.c', 'tables.c',
  link_with: variants, dependencies: cc.find_library('m', required: false),
  gnu_symbol_visibility: 'hidden', pic: true)
