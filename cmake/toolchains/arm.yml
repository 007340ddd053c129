channels: [conda-forge]
# The sysroot sets the oldest glibc that the packages run on.
dependencies: [gxx_impl_linux-aarch64=15, sysroot_linux-aarch64=2.28, qemu-execve-aarch64]
