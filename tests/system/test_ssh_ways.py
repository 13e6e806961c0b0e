"""Each way in and each refusal, against real sshd. In every case the real ssh must come to the same verdict."""

import contextlib
import socket

import pytest

from lab import Fabtop, Nodes, wait_for

# name: (reach, transport), or (reach, words of the detail)
CASES = {
    "ed25519": ("ok", "libssh2"),
    "ecdsa": ("ok", "libssh2"),
    "ecdsa-pem": ("ok", "libssh2"),
    "second-key": ("ok", "libssh2"),
    "rsa": ("ok", None),
    "agent": ("ok", "libssh2"),
    "agent-identities-only": ("ok", "libssh2"),
    "certificate": ("ok", "openssh"),
    "jump": ("ok", "openssh"),
    "proxy-command": ("ok", "openssh"),
    "control-master": ("ok", "openssh"),
    "other-cipher": ("ok", "openssh"),
    "no-input": ("ok", "openssh"),
    "hashed": ("ok", "libssh2"),
    "wildcard": ("ok", "libssh2"),
    "alias-in-capitals": ("ok", "libssh2"),
    "after-bad-line": ("ok", "libssh2"),
    "ecdsa-host-key": ("ok", "libssh2"),
    "rsa-host-key": ("ok", None),
    "authority": ("ok", "openssh"),
    "another-key-revoked": ("ok", "openssh"),
    "accept-new": ("ok", "openssh"),
    "never-checked": ("ok", "libssh2"),
    "other-key-for-address": ("ok", "openssh"),  # left to ssh, which skips this check on loopback
    "unknown": ("host-key", "unknown"),
    "unknown-ask": ("host-key", "not accepted"),
    "changed": ("host-key", "changed"),
    "changed-accept-new": ("host-key", "changed"),
    "changed-but-other-type-right": ("host-key", "changed"),
    "revoked": ("host-key", "revoked"),
    "revoked-in-global-file": ("host-key", "revoked"),
    "revoked-by-option": ("host-key", "revoked"),
    "revoked-authority": ("host-key", "revoked"),
    "revoked-as-certificate": ("host-key", "revoked"),
    "token-in-global-file": ("host-key", "unknown"),
    "negated": ("host-key", "unknown"),
    "no-common-host-key": ("host-key", "accepted type"),
    "wrong-key": ("auth", "refuses the login"),
    "passphrase": ("auth", "refuses the login"),
    "open-key-file": ("auth", "refuses the login"),
    "closed-port": ("refused", "refuses the connection"),
    "closed-port-by-jump": ("refused", "refuses the connection"),
    "mute-port": ("timeout", "does not answer"),
    "no-address": ("unresolved", "does not resolve"),
    "no-address-by-openssh": ("unresolved", "does not resolve"),
}


def public(key):
    return " ".join(key.with_suffix(".pub").read_text().split()[:2])


class Site:
    """One sshd, and an ssh_config with a Host for each case."""

    def __init__(self, nodes, stack):
        self.nodes, self.space, self.node = nodes, nodes.space, nodes["node01"]
        self.name = f"[{self.node.address}]:{nodes.port}"
        self.right = f"{self.name} {public(nodes.host_key)}\n"
        self.keys = {kind: nodes.make_key(f"user_{kind}", kind) for kind in ("ecdsa", "rsa")}
        self.keys.update({name: nodes.make_key(name) for name in ("stranger", "authority", "certified", "held")})
        self.host_keys = {kind: nodes.make_key(f"host_{kind}", kind) for kind in ("ecdsa", "rsa")}
        self.mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.known_hosts = {}
        self._start_sshd()
        self._start_agent()
        self.config = self.space.write("cases_config", "\n".join(self._config_lines()))
        self._start_master()

    def _start_sshd(self):
        sign = ["ssh-keygen", "-q", "-s", self.keys["authority"], "-I", "lab", "-n"]
        self.space.run([*sign, self.nodes.user, f"{self.keys['certified']}.pub"])
        self.space.run([*sign, self.node.address, "-h", f"{self.nodes.host_key}.pub"])
        self.node.sshd_lines += [f"TrustedUserCAKeys {self.keys['authority']}.pub",
                                 f"HostCertificate {self.nodes.host_key}-cert.pub",
                                 *(f"HostKey {key}" for key in self.host_keys.values())]
        allowed = [self.nodes.key, *(self.keys[name] for name in ("ecdsa", "rsa", "held"))]
        self.node.authorized_keys.write_text("".join(public(key) + "\n" for key in allowed))
        self.node.start()

    def _start_agent(self):
        self.agent = self.space.dir / "agent"
        self.space.spawn(["ssh-agent", "-D", "-a", self.agent], "agent")
        wait_for(self.agent.exists, "ssh-agent")
        self.space.run(["ssh-add", self.keys["stranger"], self.keys["held"]], {"SSH_AUTH_SOCK": str(self.agent)})
        self.space.run(["ssh-keygen", "-p", "-a", "1", "-N", "a passphrase", "-f", self.keys["held"]])

    def _start_master(self):
        self.space.spawn(["ssh", "-F", self.config, "-MN", "-S", self.space.dir / "master", "ed25519"], "master")
        wait_for((self.space.dir / "master").exists, lambda: "the ControlMaster\n" + self.space.log("master"))

    def _copy(self, key, name, mode, *conversion):
        path = self.space.write(name, key.read_text(), mode)
        if conversion:
            self.space.run(["ssh-keygen", "-p", "-N", "", *conversion, "-f", path])
        return path

    def _identities(self):
        keys = self.keys
        return {"ecdsa": [keys["ecdsa"]], "rsa": [keys["rsa"]], "certificate": [keys["certified"]],
                "ecdsa-pem": [self._copy(keys["ecdsa"], "pem", 0o600, "-m", "PEM")],
                "second-key": [keys["stranger"], self.nodes.key], "agent": [self.space.dir / "absent"],
                "agent-identities-only": [keys["held"]], "passphrase": [keys["held"]],
                "wrong-key": [keys["stranger"]], "control-master": [keys["stranger"]],
                "open-key-file": [self._copy(self.nodes.key, "open", 0o644)]}

    def _known_hosts(self):
        key, wrong = public(self.nodes.host_key), f"{self.name} {public(self.keys['stranger'])}\n"
        ecdsa = f"{self.name} {public(self.host_keys['ecdsa'])}\n"
        certificate = " ".join(self.space.dir.joinpath(f"{self.nodes.host_key}-cert.pub").read_text().split()[:2])
        hashed = self.space.write("to_hash", self.right)
        self.space.run(["ssh-keygen", "-H", "-f", hashed])
        return {"hashed": hashed.read_text(), "wildcard": f"other,[127.1.?.*]:* {key}\n",
                "alias-in-capitals": f"N1 {key}\n", "after-bad-line": f"bad line\n|1|x\n\n# comment\n{self.right}",
                "ecdsa-host-key": ecdsa, "rsa-host-key": f"{self.name} {public(self.host_keys['rsa'])}\n",
                "authority": f"@cert-authority * {public(self.keys['authority'])}\n",
                "accept-new": "", "unknown": "", "unknown-ask": "", "changed": wrong, "changed-accept-new": wrong,
                "changed-but-other-type-right": ecdsa + wrong, "revoked": f"{self.right}@revoked * {key}\n",
                "revoked-authority": f"{self.right}@revoked * {public(self.keys['authority'])}\n",
                "another-key-revoked": f"{self.right}@revoked * {public(self.keys['stranger'])}\n",
                "revoked-as-certificate": f"{self.right}@revoked * {certificate}\n", "token-in-global-file": "",
                "negated": f"[*]:*,!{self.name} {key}\n", "other-key-for-address": f"n1 {key}\n{wrong}"}

    def _options(self):
        closed, agent = f"Port {self.space.reserve_port()}", f"IdentityAgent {self.agent}"
        revoked = self.space.write("global", f"@revoked {self.right}")
        self.space.write(f"global_{self.node.address}", self.right)
        # An IPv4 address has no IPv6 form, which the resolver knows without asking DNS.
        no_address = "AddressFamily inet6"
        return {"agent": [agent], "agent-identities-only": [agent, "IdentitiesOnly yes"],
                "jump": ["ProxyJump ed25519"], "control-master": [f"ControlPath {self.space.dir}/master"],
                "proxy-command": [f"ProxyCommand ssh -F {self.space.dir}/cases_config -W %h:%p ed25519"],
                "other-cipher": ["Ciphers chacha20-poly1305@openssh.com"],
                "alias-in-capitals": ["HostKeyAlias n1"], "accept-new": ["StrictHostKeyChecking accept-new"],
                "changed-accept-new": ["StrictHostKeyChecking accept-new"],
                "never-checked": ["StrictHostKeyChecking no", "UserKnownHostsFile /dev/null"],
                "unknown-ask": ["StrictHostKeyChecking ask"],
                "revoked-in-global-file": [f"GlobalKnownHostsFile {revoked}"],
                "token-in-global-file": [f"GlobalKnownHostsFile {self.space.dir}/global_%h"],
                "no-common-host-key": ["HostKeyAlgorithms ecdsa-sha2-nistp521"],
                "no-input": ["IgnoreUnknown StdinNull", "StdinNull yes", "SetEnv A=b"],
                "revoked-by-option": [f"RevokedHostKeys {self.nodes.host_key}.pub"],
                "other-key-for-address": ["HostKeyAlias n1", "CheckHostIP yes"],
                "closed-port": [closed, "HostKeyAlias " + self.name],
                "closed-port-by-jump": [closed, "ProxyJump ed25519"],
                "mute-port": ["HostName 127.0.0.1", f"Port {self.mute.getsockname()[1]}", "ConnectTimeout 1",
                              "HostKeyAlias " + self.name],
                "no-address": [no_address], "no-address-by-openssh": [no_address, "SetEnv A=b"]}

    def _config_lines(self):
        identities, known_hosts, options = self._identities(), self._known_hosts(), self._options()
        for case in CASES:
            text = known_hosts.get(case, self.right)
            self.known_hosts[case] = self.space.write(f"known_{case}", text), text
            yield from [f"Host {case}", *options.get(case, []), f"UserKnownHostsFile {self.known_hosts[case][0]}",
                        *(f"IdentityFile {key}" for key in identities.get(case, [self.nodes.key]))]
        yield from ["Host *", f"HostName {self.node.address}", f"Port {self.nodes.port}", f"User {self.nodes.user}",
                    "StrictHostKeyChecking yes", "GlobalKnownHostsFile /dev/null", "UpdateHostKeys no",
                    "KexAlgorithms curve25519-sha256", ""]


@pytest.fixture(scope="module")
def site():
    with contextlib.ExitStack() as stack:
        site = Site(stack.enter_context(Nodes(1, cores=1, start=False)), stack)
        fabtop = stack.enter_context(Fabtop())
        # libssh2 1.10 loses a 56-byte number whenever it reads an ECDSA key file.
        fabtop.env["LSAN_OPTIONS"] += f":suppressions={fabtop.space.write('lsan.supp', 'leak:CRYPTO_zalloc')}"
        state = fabtop.snapshot("-w", ",".join(CASES), "-F", site.config)
        site.seen = {node["name"]: node for node in state["nodes"]}
        site.changed_files = [case for case, (path, text) in site.known_hosts.items() if path.read_text() != text]
        yield site


@pytest.mark.parametrize("case", CASES)
def test_fabtop_and_ssh_agree(site, case):
    reach, expected = CASES[case]
    node = site.seen[case]
    assert node["reach"] == reach, node["reach_detail"]
    if reach == "ok":
        assert node["cpus"] == 2
        assert expected in (None, node["transport"]), node["transport_note"]
    else:
        assert expected in node["reach_detail"]
        assert node["cpus"] is None
    ssh = site.space.run(["ssh", "-F", site.config, "-oBatchMode=yes", case, "true"], check=False)
    assert ssh.returncode == (0 if reach == "ok" else 255), ssh.stderr


def test_a_key_is_added_only_where_ssh_config_says_so(site):
    assert site.changed_files == ["accept-new"]
