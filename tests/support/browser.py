"""A real Firefox that can reach loopback and nothing else: one for each test process."""

import os
import socket
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.select import Select
from selenium_axe_python import Axe

from refloat.sandbox import programs
from refloat.sandbox.waiting import wait_for

DESKTOP = (1360, 900)
PHONE = (390, 800)

_FIND = """
const [selector, text] = arguments;
const shown = [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
return shown.filter((each) => each.innerText?.includes(text) ?? !text);
"""


class Browser:
    """Finds things by the words that a person sees, and waits for them."""

    def __init__(self, driver):
        self.driver = driver
        self.site = ""

    def open(self, path):
        self.driver.get(self.site + path)

    def sign_in(self, account, *, then="/"):
        self.open("/healthz")
        self.driver.delete_all_cookies()
        self.open(then)
        self.fill("Username", account.username)
        self.fill("Password", account.password)
        self.follow("Sign in", "button")

    @property
    def path(self):
        return self.driver.current_url.removeprefix(self.site)

    @property
    def text(self):
        return self.run("return document.body?.innerText ?? ''")

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector, text=""):
        return self.run(_FIND, selector, text)

    def find(self, selector, text=""):
        return self.wait(lambda: self.all(selector, text), f"{selector} {text!r}")[0]

    def see(self, text):
        self.wait(lambda: text in self.text, repr(text))

    def wait(self, condition, what="a condition"):
        def attempt():
            try:
                return condition()
            except StaleElementReferenceException:
                return None

        try:
            return wait_for(attempt, timeout=90)
        except TimeoutError:
            raise AssertionError(f"Never saw {what} at {self.path}:\n{self.text}") from None

    def click(self, text, selector="a, button, summary, label"):
        element = self.find(selector, text)
        # Clear of the bar that sticks to the bottom of the window.
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def follow(self, text, selector="a, button"):
        """Clicks, and waits for the next page."""
        self.run("document.leaving = true")
        self.click(text, selector)
        arrived = "return !document.leaving && document.readyState === 'complete'"
        self.wait(lambda: self.run(arrived), f"the page after {text!r}")

    def field(self, label):
        return self.run("return arguments[0].control", self.find("label", label))

    def fill(self, label, value):
        field = self.field(label)
        if field.tag_name == "select":
            Select(field).select_by_visible_text(value)
            return
        if field.get_attribute("type") != "file":
            field.clear()
        field.send_keys(value)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def resize(self, size):
        width, height = size
        context = self.driver.current_window_handle
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=context, viewport=viewport)

    def set_theme(self, theme):
        self.run("document.documentElement.dataset.theme = arguments[0]", theme)

    def violations(self):
        """What axe finds serious or critical, in the light theme and in the dark."""
        axe = Axe(self.driver)
        axe.inject()
        found = []
        for theme in ("dark", "light"):
            self.set_theme(theme)
            found += [
                f"{theme}: {rule['id']}: {node['html']}: {node['failureSummary']}"
                for rule in axe.run(options={"resultTypes": ["violations"]})["violations"]
                if rule["impact"] in ("serious", "critical")
                for node in rule["nodes"]
            ]
        return found

    def overflows(self):
        page = "document.documentElement"
        return self.run(f"return {page}.scrollWidth > {page}.clientWidth")

    def screenshot(self, path):
        self.driver.save_full_page_screenshot(str(path))


@contextmanager
def firefox(folder, *, scripts=True):
    prefix = programs.prefix("firefox", "geckodriver", "gtk3", "alsa-lib")
    app = prefix / "bin" / "FirefoxApp"
    # Bound but not listening: as Firefox's proxy it refuses whatever is not for loopback.
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        options = webdriver.FirefoxOptions()
        options.binary_location = str(app / "firefox")
        options.add_argument("-headless")
        options.enable_bidi = True
        preferences = {
            "network.proxy.type": 1,
            "network.proxy.http": "127.0.0.1",
            "network.proxy.http_port": nowhere.getsockname()[1],
            "network.proxy.ssl": "127.0.0.1",
            "network.proxy.ssl_port": nowhere.getsockname()[1],
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.disabled": True,
            "network.trr.mode": 5,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "browser.newtab.preload": False,
            "dom.ipc.processPrelaunch.enabled": False,
            "fission.autostart": False,
            "ui.prefersReducedMotion": 1,
            "javascript.enabled": scripts,
        }
        for name, value in preferences.items():
            options.set_preference(name, value)
        environment = {
            "PATH": os.environ.get("PATH", ""),
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LD_LIBRARY_PATH": f"{app}:{prefix / 'lib'}",
            "MOZ_CRASHREPORTER_DISABLE": "1",
        }
        service = webdriver.FirefoxService(
            str(prefix / "bin" / "geckodriver"),
            service_args=["--host", "127.0.0.1"],
            env=environment,
            log_output=str(folder / "geckodriver.log"),
        )
        with pytest.MonkeyPatch.context() as patch:
            # Or selenium would send its commands to the machine's own proxy.
            patch.setenv("no_proxy", "*")
            driver = webdriver.Firefox(options, service)
        try:
            driver.set_script_timeout(120)
            yield Browser(driver)
        finally:
            driver.quit()


@pytest.fixture(scope="session")
def _firefox(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


@pytest.fixture
def running_firefox(_firefox):
    yield _firefox
    # So that no page goes on polling.
    _firefox.driver.get("about:blank")


@pytest.fixture
def browser(running_firefox, stack):
    """At desktop size, on the running Refloat."""
    running_firefox.site = stack.url
    running_firefox.resize(DESKTOP)
    return running_firefox
