"""Alerts, from a running server to a site's command, and the examples that are shipped."""

import email
import http.server
import json
import socket
import threading

import pytest

from lab import Lab, wait_for
from lab.workspace import HERE

EXAMPLES = HERE.parent.parent / "packaging/alerts"
HOSTILE = '$(touch pwned) `id` "q" \\ <!channel> &é'
LAB = dict(hosts=6, nodes=dict(cores=1))


class Inbox:
    """An alert whose command keeps what it reads, unless `broken` exists."""

    def __init__(self, fabtop, more=""):
        self.path, self.broken = fabtop.space.write("inbox", ""), fabtop.dir / "broken"
        script = fabtop.space.write(
            "take", f"#!/bin/sh\n[ ! -e {self.broken} ] || . {self.broken}\ncat >>{self.path}\n", 0o755)
        fabtop.config.write_text(f"min_locked_memory = 1\n{more}\n[alert night]\ncommand = {script}\nafter = 1\n"
                                 "timeout = 1\n")

    def messages(self):
        return [json.loads(line) for line in self.path.read_text().splitlines(True) if line.endswith("\n")]

    def wait(self, count):
        return wait_for(lambda: len(self.messages()) >= count and self.messages(), self.messages)

    def opened(self):
        return [[(f["rule"], f["node"], f["change"]) for f in message["opened"]] for message in self.messages()]


def test_one_fault_is_one_alert_across_a_restart_and_planned_work_is_none(lab, fabtop):
    inbox = Inbox(fabtop)
    job = lab.slurm.start_job("node01")
    server = fabtop.serve()
    fabtop.snapshot(*fabtop.attach)
    lab.fabric.set_rate("node01", 1, "SymbolErrorCounter", 500)
    [finding] = inbox.wait(1)[0]["opened"]
    assert (finding["rule"], finding["job_ids"]) == ("symbol-errors", [job]) and finding["next_step"]
    server.terminate()
    server.wait()
    fabtop.serve()
    fabtop.run("do", "drain", "node02", "--yes", *fabtop.attach)
    fabtop.run("do", "silence", "node03", "--yes", *fabtop.attach)
    wait_for(lambda: fabtop.snapshot(*fabtop.attach, "--view", "nodes", "--filter", "drained")["nodes"])
    for name in "node02", "node03":
        lab.fabric.unlink(name, 1)
    wait_for(lambda: len(fabtop.snapshot(*fabtop.attach, "--filter", "rule=link-down")["findings"]) == 2)
    # This one shows that the others have had their time.
    lab.fabric.unlink("node04", 1)
    inbox.wait(2)
    assert inbox.opened() == [[("symbol-errors", "node01", "opened")], [("link-down", "node04", "opened")]]


def test_a_power_cut_is_one_message_and_a_source_that_fails_is_told(own):
    lab = own(Lab(8, nodes=dict(cores=1)))
    fabtop = lab.fabtop()
    inbox = Inbox(fabtop, "scheduler_nodes_interval = 1\n")
    fabtop.start("record", "run.ftr", "-d", 0.2, "--textfile", "run.prom")
    wait_for((fabtop.dir / "run.prom").exists)
    for name in lab.names[3:]:
        lab.nodes[name].stop()
        lab.fabric.unlink(name, 1)
    [message] = inbox.wait(1)
    assert {name for finding in message["opened"] for name in finding["nodes"]} == set(lab.names[3:])
    lab.slurm.pause_controller()
    assert [(f["rule"], f["where"]) for f in inbox.wait(2)[1]["opened"]] == [("source", "scheduler")]


@pytest.mark.parametrize("fault, words", [("echo no route >&2; exit 3", "no route"), ("sleep 60", "no answer")])
def test_a_command_that_fails_is_shown_and_loses_nothing(machine, fault, words):
    fabtop = machine.runner
    inbox = Inbox(fabtop)
    inbox.broken.write_text(fault)
    machine.hardware.set_dimm_errors(uncorrected=1)
    server = fabtop.serve("--sysroot", machine.hardware.root)
    console = fabtop.console(*fabtop.attach, columns=200)
    assert words in console.line("night fails, so nobody is told")
    tried = fabtop.run("doctor", "--send-test-alert", check=False)
    assert tried.returncode == 1 and words in tried.stdout
    server.kill()
    inbox.broken.unlink()
    fabtop.serve("--sysroot", machine.hardware.root)
    assert [f["rule"] for message in inbox.wait(1) for f in message["opened"]] == ["memory-errors"]
    console.wait_for(lambda screen: "out of date" not in screen and "nobody is told" not in screen)


def test_the_examples_keep_text_from_the_cluster_as_text(machine, own):
    fabtop, posts = machine.runner, []

    class Chat(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.headers["Authorization"], json.loads(body)))
            self.send_response(200)
            self.end_headers()

    chat = own(http.server.HTTPServer(("127.0.0.1", 0), Chat))
    threading.Thread(target=chat.serve_forever, daemon=True).start()
    syslog = own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    syslog.bind(str(fabtop.dir / "log"))
    syslog.settimeout(30)
    token = fabtop.space.write("token", f'url = "http://127.0.0.1:{chat.server_port}/"\nheader = "Authorization: s3"\n')
    mail = fabtop.dir / "mail"
    sendmail = fabtop.space.write("bin/sendmail", f"#!/bin/sh\ncat >{mail}.new; mv {mail}.new {mail}\n", 0o755)
    fabtop.env["PATH"] = f"{sendmail.parent}:{fabtop.env['PATH']}"
    fabtop.config.write_text(
        (EXAMPLES / "alerts.conf").read_text().replace("/usr/share/fabtop/alerts", str(EXAMPLES))
        .replace("/etc/fabtop-webhook.curl", str(token)).replace("logger", f"logger --socket {fabtop.dir}/log")
        .replace("format =", "after = 0\nformat ="))
    machine.hardware.set_dimm_errors(uncorrected=1)
    machine.hardware.write("sys/devices/system/edac/mc/mc0/dimm0/dimm_label", HOSTILE)
    fabtop.serve("--sysroot", machine.hardware.root)
    wait_for(lambda: posts and mail.exists(), "a post and a mail")
    chat.shutdown()

    letter = email.message_from_bytes(mail.read_bytes())
    assert letter["To"] == "root" and "critical" in letter["Subject"] and letter["Subject"].isascii()
    assert HOSTILE in letter.get_payload(decode=True).decode() and HOSTILE in syslog.recv(4096).decode()
    [(secret, post)] = posts
    assert secret == "s3" and "$(touch pwned) 'id' \"q\" \\ &lt;!channel&gt; &amp;é" in post["text"]
    assert not (fabtop.dir / "pwned").exists()
