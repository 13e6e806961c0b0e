"""Debian releases in chroots, made once by mmdebstrap from the mirror that apt uses. They need root."""

import shlex
import subprocess

import pytest

from lab import Workspace, servers
from lab.users import IS_ROOT

RELEASES = {"11": "bullseye", "12": "bookworm", "13": "trixie"}
PACKAGES = "openssh-client,libumad2sim0,rpm,ncurses-base"
# The lab itself runs in the newest, for its Slurm.
LAB_PACKAGES = "python3-pytest,gcc,libc6-dev,libibumad-dev,ibsim-utils,infiniband-diags,procps,iproute2,tmux,hostname"


class Chroot:
    """A fresh copy of one release. It shares this machine's /tmp and network, and has no checkout."""

    def __init__(self, release, space):
        suite = RELEASES[release]
        packages = PACKAGES + (f",{LAB_PACKAGES}" if release == "13" else "")

        def make(target):
            mirror = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                                              "Label: Debian"], text=True).split()[0]
            subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", "--skip=cleanup/apt",
                            "--dpkgopt=force-unsafe-io", suite, target, f"deb {mirror} {suite} main"], check=True)

        self.root = space.dir / suite
        space.run(["cp", "-a", servers.cached(f"{suite}-{servers.digest(packages)}", make), self.root], timeout=600)
        self.space = space

    def argv(self, *command):
        root = shlex.quote(str(self.root))
        mounts = "".join(f"mount -n --rbind /{name} {root}/{name}; " for name in ("dev", "proc", "sys"))
        return ["unshare", "--mount", "sh", "-ec",
                f"mount -n --bind {root} {root}; {mounts}mount -n --bind /tmp {root}/tmp; "
                f'cp /etc/hosts /etc/resolv.conf {root}/etc; exec chroot {root} "$@"', "sh", *command]

    def run(self, *command, env=None, **options):
        return self.space.run(self.argv(*command), {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **(env or {})},
                              timeout=1800, **options).stdout


@pytest.fixture
def chroot(release):
    if not IS_ROOT:
        pytest.skip("chroots need root")
    with Workspace("chroot") as space:
        yield Chroot(release, space)
