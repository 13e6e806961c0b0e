"""The lab's accounts. They exist only in files that the lab's own servers read."""

import os
import pwd

ME = pwd.getpwuid(os.getuid()).pw_name
IS_ROOT = os.getuid() == 0
GUESTS = {"alice": 61001, "bob": 61002, "carol": 61003, "dave": 61004}


def passwd(homes, shell="/bin/bash"):
    accounts = {ME: (os.getuid(), os.getgid()), **{name: (uid, uid) for name, uid in GUESTS.items()}}
    lines = [f"{name}:*:{uid}:{gid}::{homes}/{name}:{shell}\n" for name, (uid, gid) in accounts.items()]
    if not IS_ROOT:
        lines.append("root:*:0:0::/nonexistent:/usr/sbin/nologin\n")
    return "".join(lines) + "sshd:*:61000:61000::/run/sshd:/usr/sbin/nologin\n"


def group():
    """It has no tty group, so that sshd leaves each terminal in its user's own."""
    groups = {ME: os.getgid(), **GUESTS}
    return "".join(f"{name}:x:{gid}:\n" for name, gid in groups.items())


def shadow():
    return "".join(f"{name}:*:::::::\n" for name in [ME, *GUESTS])


def become(user):
    """The words that run a command as a guest; none unless this is root.

    The guest may still read everything, since the unpacked servers may lie in root's home.
    """
    if not IS_ROOT or user not in GUESTS:
        return []
    return ["setpriv", f"--reuid={GUESTS[user]}", f"--regid={GUESTS[user]}", "--clear-groups",
            "--inh-caps=+dac_override", "--ambient-caps=+dac_override", "--securebits=+no_setuid_fixup"]
