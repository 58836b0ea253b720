#include "daemon/front/privileges.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "support/error.hpp"

namespace tandem::daemon {
namespace {

const uid_t user_at_start = geteuid();

}  // namespace

uid_t starting_user() { return user_at_start; }

void drop_privileges(const Account& account, bool low_ports) {
  const std::string action = "cannot give up root";
  // A change of user clears it.
  int signal_at_parents_death = 0;
  prctl(PR_GET_PDEATHSIG, &signal_at_parents_death);

  support::check_errno(prctl(PR_SET_KEEPCAPS, low_ports ? 1 : 0), action);
  become(account);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
  capabilities[0].permitted = capabilities[0].effective = low_ports ? CAP_TO_MASK(CAP_NET_BIND_SERVICE) : 0;
  support::check_errno(syscall(SYS_capset, &header, capabilities.data()), action);
  support::check_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), action);
  // Its memory holds keys and users' data, so no other process of the account may trace it.
  support::check_errno(prctl(PR_SET_DUMPABLE, 0), action);
  umask(0077);
  support::check_errno(prctl(PR_SET_PDEATHSIG, signal_at_parents_death), action);
}

}  // namespace tandem::daemon
