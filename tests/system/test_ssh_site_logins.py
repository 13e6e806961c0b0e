"""Logins that need a site around them: hostbased, Kerberos and PAM."""

import pytest

from lab import Fabtop, Nodes, servers, wait_for

pytestmark = [pytest.mark.namespaces, pytest.mark.root]


def test_hostbased(own):
    nodes = own(Nodes(1, cores=1, start=False))
    node, space = nodes["node01"], nodes.space
    client = space.write("client_etc/ssh_config", "EnableSSHKeysign yes\n").parent
    key = nodes.make_key("client_etc/ssh_host_ed25519_key")
    (node.home() / ".shosts").write_text("localhost\n")
    (node.home() / ".ssh").mkdir()
    (node.home() / ".ssh/known_hosts").write_text("localhost " + key.with_suffix(".pub").read_text())
    node.sshd_lines += ["HostbasedAuthentication yes", "HostbasedUsesNameFromPacketOnly yes", "IgnoreRhosts no"]
    node.break_key()
    node.start()

    fabtop = own(Fabtop(nodes=nodes))
    config = nodes.write_ssh_config("hostbased", ["HostbasedAuthentication yes"])
    as_client = ["unshare", "--mount", "sh", "-c", f'mount -n --bind {client} /etc/ssh && exec "$@"', "sh"]
    done = fabtop.space.run([*as_client, *fabtop.argv("snapshot", "--json", "-d", "0.2", "-F", config)], fabtop.env)
    assert '"ok"' in done.stdout and '"openssh"' in done.stdout
    assert "Accepted hostbased" in node.log()


def test_an_account_that_pam_denies_is_a_refused_login(own):
    nodes = own(Nodes(1, cores=1, sshd_lines=["UsePAM yes"], start=False))
    rules = nodes.space.write("pam.d/sshd", "account required pam_deny.so\n").parent
    nodes["node01"].setup += [f"mount -n --bind {rules} /etc/pam.d"]
    nodes.start()
    [seen] = own(Fabtop(nodes=nodes)).snapshot()["nodes"]
    assert "denied for user root by PAM" in nodes["node01"].log()
    assert seen["reach"] == "auth" and "PAM" in seen["reach_detail"]
    advice = own(Fabtop(nodes=nodes)).run("doctor", check=False).stdout
    assert "pam_slurm_adopt" in advice and "authorized_keys" not in advice


def start_realm(space, user, host):
    """Returns the environment of a user who holds a ticket, and of a host that holds its key."""
    port = space.reserve_port()
    config = space.write("krb5.conf", "\n".join([
        "[libdefaults]", "default_realm = LAB", "dns_lookup_kdc = false", "dns_lookup_realm = false",
        "dns_uri_lookup = false", "dns_canonicalize_hostname = false", "rdns = false", 'qualify_shortname = ""',
        "udp_preference_limit = 1", "[dbmodules]", f"db_module_dir = {servers.libraries('kerberos')}/krb5/plugins/kdb",
        "[realms]", "LAB = {", f"kdc = 127.0.0.1:{port}", f"kdc_listen = 127.0.0.1:{port}",
        f"kdc_tcp_listen = 127.0.0.1:{port}", f"database_name = {space.dir}/principals",
        f"key_stash_file = {space.dir}/stash", "}", ""]))
    env = {"KRB5_CONFIG": str(config), "KRB5CCNAME": f"{space.dir}/tickets", "KRB5_KTNAME": f"{space.dir}/keytab",
           "KRB5RCACHETYPE": "none"}
    tools = {**env, **servers.env("kerberos"), "KRB5_KDC_PROFILE": str(config)}

    def run(program, *arguments, **options):
        return space.run([servers.program(program, "kerberos"), *arguments], tools, **options)

    run("kdb5_util", "create", "-s", "-P", "lab")
    for principal in user, f"host/{host}":
        run("kadmin.local", "addprinc", "-randkey", principal)
        run("kadmin.local", "ktadd", principal)
    space.spawn([servers.program("krb5kdc", "kerberos"), "-n"], "kdc", tools)
    wait_for(lambda: run("kinit", "-k", user, check=False).returncode == 0, lambda: "a ticket\n" + space.log("kdc"))
    return env


def test_kerberos(own):
    servers.GROUPS.setdefault("kerberos", ["krb5-kdc", "krb5-admin-server", "krb5-user"])
    nodes = own(Nodes(1, cores=1, start=False))
    node = nodes["node01"]
    env = start_realm(nodes.space, nodes.user, node.address)
    node.setup += [f"export {name}={value}" for name, value in env.items()]
    node.sshd_lines += ["GSSAPIAuthentication yes", "GSSAPIStrictAcceptorCheck no"]
    node.break_key()
    node.start()

    config = nodes.write_ssh_config("kerberos", ["GSSAPIAuthentication yes"], key=False)
    [seen] = own(Fabtop(nodes=nodes)).snapshot("-F", config, env=env)["nodes"]
    assert (seen["reach"], seen["transport"]) == ("ok", "openssh"), seen["reach_detail"]
    assert "Accepted gssapi-with-mic" in node.log()
