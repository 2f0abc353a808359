"""A run and the index in Firefox. Playwright drives only its own build, so this speaks Marionette."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest
from browser import eventually, lacking

PREFERENCES = {
    "marionette.port": 0,
    # Firefox must not call home.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "app.shield.optoutstudies.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for an element's id.
STALE = object()


class Firefox:
    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.receive()
        self.send("NewSession", timeouts={"implicit": 30_000})
        self.send("SetWindowRect", width=1440, height=900)

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1), b":")))))

    def send(self, command, **parameters):
        packet = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%b" % (len(packet), packet))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error and error["error"] == "stale element reference":
            return STALE
        assert error is None, error["message"]
        return result.get("value", result)

    def act(self, command, selector, **parameters):
        """Waits for the element, which is given by CSS or, from a `/`, by XPath."""
        using = "xpath" if selector.startswith("/") else "css selector"
        result = STALE
        while result is STALE:  # The page drew the element anew meanwhile.
            element = self.send("FindElement", using=using, value=selector)[ELEMENT]
            result = self.send(command, id=element, **parameters)
        return result

    def expect(self, selector, text):
        eventually(lambda: text in self.act("GetElementText", selector))


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        lacking("no Firefox on PATH")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(tmp_path)}) as process:
        try:
            port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + 90
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=90) as connection:
                driver = Firefox(connection)
                with driver.stream:
                    yield driver
        finally:
            process.terminate()


def test_from_the_index_to_a_run_and_through_its_views(firefox, trip_folder):
    firefox.send("Navigate", url=(trip_folder.path / "index.html").as_uri())
    firefox.expect("a.run", "Find me a hotel in Lyon")
    firefox.act("ElementSendKeys", ".search input", text="tenant=other")
    firefox.expect(".empty", "No run matches.")
    firefox.act("ElementClick", "//button[.='Clear filters']")
    firefox.act("ElementClick", "a.run")

    firefox.expect(".detail .failure", "no rooms left")
    eventually(lambda: firefox.act("GetElementRect", ".rows .row:first-child .bar")["width"] > 100)
    firefox.act("ElementSendKeys", ".search input", text="note: quayside")
    firefox.act("ElementClick", ".row:has(mark)")
    firefox.expect(".detail", "107505301260286111")
    firefox.expect(".detail mark", "quayside")
    for view, selector, text in [
        ("Transcript", ".transcript .message.agent", "Find me a hotel"),
        ("Graph", ".vertex", "planner"),
        ("Context", ".context-size .chart", "3 turns"),
    ]:
        firefox.act("ElementClick", f"//*[@role='tab'][.='{view}']")
        firefox.expect(selector, text)
