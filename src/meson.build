cc = meson.get_compiler('c')
core = 'hclust_fast/_core'

add_project_arguments(
  '-I' + meson.current_source_dir(),
  '-Xlanguage_level=3,wraparound=False,cdivision=True,auto_pickle=False',
  '-Xboundscheck=' + get_option('checked').to_string('True', 'False'),
  language: 'cython',
)
# None of these changes a value. Contraction would, and the levels would then disagree.
add_project_arguments(
  cc.get_supported_arguments(
    '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing',
  ),
  # GCC would unroll the loops over lanes before it has vectorised them, jam them together, or turn
  # their stores into a memcpy through the stack.
  cc.get_id() == 'gcc' ? [
    '--param=max-completely-peel-times=6', '-fno-loop-unroll-and-jam',
    '-fno-tree-loop-distribute-patterns',
  ] : [],
  '-DIS_CHECKED=' + get_option('checked').to_string('1', '0'),
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  language: 'c',
)
numpy_headers = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true)
add_project_arguments('-I' + numpy_headers.stdout().strip(), language: 'c')

# hclust_fast/_levels.py lists the processor features that each level needs.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  if cc.get_argument_syntax() == 'msvc'
    levels += {'avx2': ['/arch:AVX2'], 'avx512': ['/arch:AVX512']}
  else
    avx2 = ['-mavx2', '-mfma', '-mpopcnt']
    avx512 = avx2 + [
      '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512',
    ]
    levels += {'avx2': avx2, 'avx512_popcnt': avx512 + ['-mavx512vpopcntdq']}
    if not get_option('checked')  # which is slow to compile, and has the same loops just above
      levels += {'avx512': avx512}
    endif
  endif
endif

# Each entry is a module's name, its source and its extra compiler flags.
modules = []
foreach name : [
  'anchors', 'basis', 'boruvka', 'candidates', 'centres', 'chain', 'close_pairs', 'columns',
  'computed_rows', 'cophenetic', 'crew', 'dendrogram', 'dispatch', 'distances', 'duplicates',
  'farthest', 'graph', 'kdorder', 'kdtree', 'linkages', 'listed', 'listed_centres',
  'listed_members', 'listing', 'lists', 'matrix', 'medians', 'members', 'merges', 'metrics',
  'ordering', 'partition', 'points', 'pooling', 'prim', 'processor', 'queue', 'reduction', 'rounds',
  'row_cache', 'rows', 'searching', 'sieve', 'sifting', 'sparse', 'square', 'store',
  'thread_pool', 'untied', 'workspace',
]
  modules += [[name, name, []]]
  py.install_sources(core / name + '.pyi', subdir: core)
endforeach
foreach name : ['filter_loops', 'metric_loops', 'row_loops', 'tree_loops']
  foreach level, flags : levels
    modules += [[name + '_' + level, name, flags]]
  endforeach
endforeach

foreach module : modules
  py.extension_module(
    module[0],
    core / module[1] + '.pyx',
    cython_args: ['--module-name', 'hclust_fast._core.' + module[0]],
    c_args: module[2],
    include_directories: core,
    subdir: core,
    install: true,
  )
endforeach
py.install_sources(core / '__init__.py', subdir: core)
