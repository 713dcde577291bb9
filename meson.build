project(
  'hclust_fast', 'c', 'cython',
  version: '0.4.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)

install_subdir('hclust_fast', install_dir: py.get_install_dir(), exclude_directories: '__pycache__')
subdir('src')
