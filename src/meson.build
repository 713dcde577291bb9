cc = meson.get_compiler('c')
core = 'hclust_fast/_core'

add_project_arguments(
  '-I' + meson.current_source_dir(),
  '-Xlanguage_level=3,wraparound=False,cdivision=True,auto_pickle=False',
  '-Xboundscheck=' + get_option('checked').to_string('True', 'False'),
  language: 'cython',
)
# None of these changes a value. Contraction would, and the SIMD levels would then disagree.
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
  '-DNPY_NO_DEPRECATED_API=NPY_2_3_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_3_API_VERSION',
  language: 'c',
)
numpy_headers = run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true)
add_project_arguments('-I' + numpy_headers.stdout().strip(), language: 'c')

# hclust_fast/_runtime/simd_level.py lists the processor features that each level needs.
levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  if cc.get_argument_syntax() == 'msvc'
    levels += {'avx2': ['/arch:AVX2'], 'avx512': ['/arch:AVX512']}
  else
    avx2 = ['-mavx2', '-mfma', '-mpopcnt']
    avx512 = avx2 + [
      '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512',
    ]
    levels += {'avx2': avx2, 'avx512_popcnt': avx512 + ['-mavx512vpopcntdq', '-mavx512vnni']}
    if not get_option('checked')  # which is slow to compile, and has the same kernels just above
      levels += {'avx512': avx512}
    endif
  endif
endif

folders = {
  'algorithms': ['merge_log', 'mutual_rounds', 'nn_chain', 'priority_queue', 'store'],
  'spanning': ['boruvka', 'prim'],
  'stores': ['anchored_centres', 'partition'],
  'stores/matrix': [
    'close_pair_store', 'close_pairs', 'computed_row_store', 'contraction', 'row_cache',
    'row_store', 'square_store',
  ],
  'stores/kdtree': [
    'build_order', 'centre_store', 'farthest_pair', 'kdtree', 'median_store', 'member_store',
    'tie_checking_store',
  ],
  'stores/tiles': [
    'bounds', 'centre_list_store', 'exact_scan', 'farthest_pairs', 'filtered_scan', 'list_store',
    'member_list_store', 'neighbour_lists', 'projection',
  ],
  'stores/graph': ['graph_store', 'link_heaps', 'link_rounds', 'pair_list', 'spanning_forest'],
  'distances': ['group_distances', 'matrix', 'packed_points', 'pairwise', 'points', 'sparse'],
  'simd': ['dispatch', 'processor'],
  'formulas': ['linkages', 'metrics'],
  'base': ['arena', 'spin_pool', 'thread_pool'],
  'tools': ['cophenetic', 'dendrogram', 'duplicates', 'leaf_order', 'nearest'],
}

# Each entry is a module's folder, its name, its source and its extra compiler flags.
modules = []
foreach folder, names : folders
  py.install_sources(core / folder / '__init__.py', subdir: core / folder)
  foreach name : names
    modules += [[folder, name, name, []]]
    py.install_sources(core / folder / name + '.pyi', subdir: core / folder)
  endforeach
endforeach
foreach name : ['filter_kernels', 'kdtree_kernels', 'metric_kernels', 'row_kernels']
  foreach level, flags : levels
    modules += [['simd', name + '_' + level, name, flags]]
  endforeach
endforeach

foreach module : modules
  py.extension_module(
    module[1],
    core / module[0] / module[2] + '.pyx',
    cython_args: ['--module-name', (core / module[0] / module[1]).replace('/', '.')],
    c_args: module[3],
    include_directories: core / 'base',
    subdir: core / module[0],
    install: true,
  )
endforeach
py.install_sources(core / '__init__.py', subdir: core)
