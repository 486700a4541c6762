"""A page in a headless browser. A console error or a request fails the call that made it."""

import json
import shutil
import subprocess
import urllib.parse
from pathlib import Path

WEB = Path(__file__).resolve().parent.parent / "web"


def missing_tools(program="chromium"):
    """Why no page can be opened here, or None."""
    if not shutil.which(program) or not shutil.which("node"):
        return f"{program} or node is not installed"
    if not (WEB / "node_modules" / "playwright-core").exists():
        return "playwright-core is not installed: run scripts/install-node-packages"
    return None


class Browser:
    def __init__(self, program="chromium"):
        command = ["node", WEB / "tests" / "driver.js", program, shutil.which(program)]
        self.driver = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                       text=True)
        self.program = program
        self.address = None

    def close(self):
        self.driver.communicate(timeout=60)

    def call(self, method, *parameters):
        """Calls a method of Playwright's page, and waits for the page to be drawn."""
        print(json.dumps({"method": method, "parameters": parameters}), file=self.driver.stdin,
              flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not answer["problems"], answer["problems"]
        return answer["result"]

    def open(self, path, **state):
        self.address = Path(path).resolve().as_uri()
        self.call("goto", "about:blank")
        self.call("goto", f"{self.address}#{urllib.parse.urlencode(state)}")
        return self

    def keep_open(self, path):
        """Opens the page unless it is open, which spares tests that share one."""
        return self if self.address == Path(path).resolve().as_uri() else self.open(path)

    def back(self):
        self.evaluate("new Promise((done) => (onhashchange = () => done(), history.back()))")

    def go(self, **state):
        self.evaluate(f"location.hash = {json.dumps(urllib.parse.urlencode(state))}")

    def evaluate(self, expression):
        return self.call("evaluate", expression)

    def click(self, selector):
        self.call("click", selector)

    def press(self, *keys):
        for key in keys:
            self.call("keyboard.press", key)

    def each(self, selector, expression):
        """The value of an expression in `e` for each element."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             f".map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def state(self):
        return self.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")

    def rows(self, table):
        """A table's rows by column: figures exactly, and the rest as text."""
        titles = self.texts(f"#{table} th > a")
        cells = self.each(f"#{table} tbody tr", "[...e.cells].map((c) => 'value' in c.dataset"
                          " ? Number(c.dataset.value) : c.textContent)")
        return [dict(zip(titles, row)) for row in cells]

    def boxes(self):
        """The flame graph as (names from the root, share of the width)."""
        boxes = self.each(".box", "[Number(e.style.getPropertyValue('--depth')), e.ariaLabel,"
                          " parseFloat(e.style.left) / 100, parseFloat(e.style.width) / 100]")
        paths = []
        for depth, name, left, width in boxes:
            above = [path for path, start, size in paths
                     if len(path) == depth and start < left + width / 2 < start + size]
            paths.append(((*above[0], name) if depth else (name,), left, width))
        return [(path[1:], width) for path, _, width in paths]

    def drag(self, selector, start, end):
        """Drags across an element, between two fractions of its width."""
        (left, top, width), *_ = self.each(
            selector, "['left', 'top', 'width'].map((name) => e.getBoundingClientRect()[name])")
        self.call("mouse.move", left + start * width, top + 5)
        self.call("mouse.down")
        self.call("mouse.move", left + end * width, top + 5)
        self.call("mouse.up")
