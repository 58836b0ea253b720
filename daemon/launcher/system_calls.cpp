// Every system call that a worker may make is in this file.
#include "daemon/launcher/system_calls.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <memory>
#include <optional>
#include <sstream>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace tandem::daemon {
namespace {

/// Files are those of the worker's own root folder, and processes those of its own namespace.
constexpr const char* for_all_workers =
    // Memory. It may be made executable, since kernels are loaded at run time.
    "brk madvise memfd_create mincore mmap mprotect mremap msync munmap "
    // Descriptors.
    "close close_range dup dup2 dup3 fadvise64 fallocate fcntl fdatasync flock fstat fstatfs fsync ftruncate lseek "
    "pipe pipe2 pread64 preadv pwrite64 pwritev read readv sendfile write writev "
    // Files.
    "access chdir chmod creat faccessat faccessat2 fchdir fchmod fchmodat getcwd getdents getdents64 lstat mkdir "
    "mkdirat newfstatat open openat readlink readlinkat rename renameat renameat2 rmdir stat statfs statx umask "
    "unlink unlinkat utimensat "
    // The sockets that it was given.
    "getsockname getsockopt recvfrom recvmsg sendmsg sendto setsockopt shutdown socketpair "
    // Waiting and time.
    "alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_wait "
    "eventfd eventfd2 futex gettimeofday nanosleep pause poll ppoll pselect6 restart_syscall select setitimer time "
    "timerfd_create timerfd_settime "
    // Threads and signals.
    "arch_prctl exit exit_group get_robust_list gettid kill membarrier prctl rseq rt_sigaction rt_sigprocmask "
    "rt_sigreturn rt_sigsuspend rt_sigtimedwait sched_yield set_robust_list set_tid_address sigaltstack tgkill "
    // Its own settings, and facts about the machine.
    "capget getcpu getegid geteuid getgid getgroups getpgrp getpid getppid getpriority getrandom getresgid getresuid "
    "getrlimit getrusage getuid prlimit64 sched_get_priority_max sched_get_priority_min sched_getaffinity "
    "sched_getparam sched_getscheduler setpriority setrlimit sysinfo times uname "
    // Bubblewrap starts the worker, and waits for it, under the filter.
    "execve wait4 waitid";

constexpr const char* for_executors =
    // GPU drivers.
    "ioctl mlock munlock "
    // Placing threads and pages.
    "get_mempolicy mbind move_pages sched_setaffinity sched_setparam sched_setscheduler set_mempolicy "
    // CUDA listens on a Unix socket, which nothing outside the worker's network namespace can reach.
    "bind listen";

/// Each compile runs in a child process.
constexpr const char* for_compilers = "fork vfork";

constexpr const char* fatal =
    "add_key bpf chroot delete_module finit_module fsmount fsopen init_module ioperm iopl kexec_file_load kexec_load "
    "keyctl mount move_mount open_by_handle_at open_tree pivot_root process_vm_readv process_vm_writev reboot "
    "request_key setns swapoff swapon umount2 unshare";

/// clone3 is not allowed, because a filter cannot see its flags. The C library then uses clone.
constexpr scmp_datum_t new_namespaces =
    CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;

#ifdef TANDEM_SANITIZED
/// Sanitizers change the address space's layout, and look for leaks from a child that traces its parent.
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

void check(int result, const std::string& action) {
  if (result < 0) {
    throw std::system_error(-result, std::generic_category(), "cannot " + action);
  }
}

class Filter {
 public:
  Filter() {
    check(context_ ? 0 : -ENOMEM, "make a system-call filter");
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "refuse 32-bit calls");
  }

  void add(std::uint32_t action, const char* names, std::optional<scmp_arg_cmp> condition = {}) {
    std::istringstream words(names);
    for (std::string name; words >> name;) {
      check(seccomp_rule_add_array(context_.get(), action, seccomp_syscall_resolve_name(name.c_str()),
                                   condition ? 1 : 0, condition ? &*condition : nullptr),
            "filter the system call " + name);
    }
  }

  [[nodiscard]] std::string instructions() const {
    const support::Descriptor file(support::check_errno(memfd_create("filter", MFD_CLOEXEC), "cannot hold a filter"));
    check(seccomp_export_bpf(context_.get(), file.get()), "compile a system-call filter");
    return support::read_file(fmt::format("/proc/self/fd/{}", file.get()));
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), seccomp_release};
};

scmp_arg_cmp first_argument_is(scmp_datum_t value, scmp_datum_t mask) {
  return {.arg = 0, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

}  // namespace

std::string system_call_filter(StartWorker::Kind kind) {
  const bool executor = kind == StartWorker::KIND_EXECUTOR;
  Filter filter;
  filter.add(SCMP_ACT_ALLOW, for_all_workers);
  filter.add(SCMP_ACT_ALLOW, executor ? for_executors : for_compilers);
  if (executor) {
    filter.add(SCMP_ACT_ALLOW, "socket", first_argument_is(AF_UNIX, UINT32_MAX));
    // CUDA looks for NVIDIA's helper daemons, and does without them if their sockets are absent.
    filter.add(SCMP_ACT_ERRNO(ENOENT), "connect");
  }
  const scmp_datum_t only_threads = executor && !sanitized ? CLONE_THREAD : 0;
  filter.add(SCMP_ACT_ALLOW, "clone", first_argument_is(only_threads, only_threads | new_namespaces));
  filter.add(SCMP_ACT_KILL_PROCESS, fatal);
  if (sanitized) {
    filter.add(SCMP_ACT_ALLOW, "personality ptrace");
  } else {
    filter.add(SCMP_ACT_KILL_PROCESS, "ptrace");
  }
  return filter.instructions();
}

}  // namespace tandem::daemon
