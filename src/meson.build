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

# Each SIMD level has its compiler flags and the kernels that they change. It shares the others with
# the level that it extends; see hclust_fast/_runtime/simd_level.py.
kernels = ['filter', 'kdtree', 'metric', 'row']
levels = {'baseline': [[], kernels]}
extensions = {}
is_msvc = cc.get_id() == 'msvc'  # which takes any intrinsic without a flag, and defines no macro
if host_machine.cpu_family() == 'x86_64'
  if cc.get_argument_syntax() == 'msvc'
    avx2 = ['/arch:AVX2']
    avx512 = ['/arch:AVX512']
  else
    avx2 = ['-mavx2', '-mfma', '-mpopcnt']
    avx512 = avx2 + [
      '-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512',
    ]
  endif
  levels += {'avx2': [avx2, kernels], 'avx512': [avx512, kernels]}
  extensions += {
    'avx2_vnni': [avx2 + [is_msvc ? '/D__AVXVNNI__' : '-mavxvnni'], ['filter']],
    'avx512_vnni': [avx512 + [is_msvc ? '/D__AVX512VNNI__' : '-mavx512vnni'], ['filter']],
  }
  if not is_msvc
    extensions += {'avx512_popcnt': [avx512 + ['-mavx512vpopcntdq'], ['metric']]}
  endif
elif host_machine.cpu_family() == 'aarch64'
  dotprod = [is_msvc ? '/D__ARM_FEATURE_DOTPROD' : '-march=armv8.2-a+dotprod']
  # GCC would load six rows' words at once, and spill sums to make room for them.
  dotprod += cc.get_id() == 'gcc' ? ['-fno-schedule-insns'] : []
  extensions += {'dotprod': [dotprod, ['filter']]}
endif
foreach level, build : extensions
  # The checked build is slow to compile, and these levels add no loop of their own.
  if not get_option('checked') and cc.has_multi_arguments(build[0])
    levels += {level: build}
  endif
endforeach

folders = {
  'algorithms': [
    'height_windows', 'linkage_matrix', 'merge_log', 'mutual_rounds', 'nn_chain', 'priority_queue',
    'store',
  ],
  'spanning': ['boruvka', 'prim', 'tree_spanning'],
  'stores': ['anchored_centres', 'medians', 'partition'],
  'stores/matrix': [
    'close_pair_store', 'close_pairs', 'computed_row_store', 'contraction', 'row_cache',
    'row_store', 'square_store',
  ],
  'stores/kdtree': [
    'build_order', 'centre_store', 'farthest_pair', 'kdtree', 'median_store', 'member_store',
    'tie_checking_store',
  ],
  'stores/tiles': [
    'bounds', 'centre_list_store', 'exact_scan', 'farthest_list_store', 'farthest_pairs',
    'filtered_scan', 'forest', 'list_store', 'median_scan_store', 'member_list_store',
    'neighbour_lists', 'projection', 'sparse_index',
  ],
  'stores/graph': [
    'centre_graph_store', 'graph_store', 'link_heaps', 'link_rounds', 'link_rows', 'pair_list',
    'spanning_forest',
  ],
  'distances': [
    'cluster_sums', 'group_distances', 'matrix', 'packed_points', 'pairwise', 'points', 'slabs',
    'sparse',
  ],
  'simd': ['dispatch', 'processor'],
  'formulas': ['linkages', 'metrics'],
  'base': ['arena', 'buckets', 'spin_pool', 'thread_pool'],
  'tools': [
    'cophenetic', 'dendrogram', 'duplicates', 'dynamic_cut', 'leaf_order', 'nearest',
    'resampled_sums', 'two_trees', 'within_squares',
  ],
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
foreach level, build : levels
  foreach name : build[1]
    modules += [['simd', f'@name@_kernels_@level@', name + '_kernels', build[0]]]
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
