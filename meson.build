project('tapwise', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'buildtype=release'],
)

cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('tapwise needs vector extensions: build with gcc, clang or clang-cl')
endif
py = import('python').find_installation(pure: false)

add_project_arguments(
  '-Xboundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-Xautotestdict=False,binding=False,embedsignature=True,embedsignature.format=clinic,language_level=3',
  '-I', meson.project_source_root() / 'src',
  language: 'cython',
)

if get_option('b_sanitize').contains('address')
  add_project_arguments('-DTW_SANITIZED', language: 'c')
endif

subdir('csrc')

numpy_include = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true)
binding = declare_dependency(
  compile_args: ['-I' + numpy_include.stdout().strip(), '-DNPY_NO_DEPRECATED_API=NPY_1_23_API_VERSION'],
  include_directories: csrc,
)

# Only this module links the kernels; the other bindings ask it for their tables.
py.extension_module('_tables', 'src/tapwise/_tables.pyx',
  dependencies: binding, link_with: kernels, subdir: 'tapwise', install: true)

bindings = [
  'tapwise/regression/_factors.pyx',
  'tapwise/_state.pyx',
  'tapwise/_stream.pyx',
  'tapwise/dropin/_bridge.pyx',
  'tapwise/dropin/pyroomacoustics/_subbands.pyx',
  'tapwise/narx/_kernels.pyx',
  'tapwise/_learning.pyx',
  'tapwise/_fft.pyx',
]
foreach path : bindings
  py.extension_module(fs.stem(path), 'src' / path,
    dependencies: binding, subdir: fs.parent(path), install: true)
endforeach

install_subdir('src/tapwise', install_dir: py.get_install_dir(), install_tag: 'python-runtime',
  exclude_directories: '__pycache__')
