"""An unpatched Firefox, with the few methods of Playwright's `Page` that the tests use.

Playwright drives only its own build of Firefox reliably, so this goes through geckodriver.
"""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

MISSING = "Firefox or geckodriver is missing. Install both, or set TRL_COMPAT_FIREFOX."
_KEYS = {"Tab": Keys.TAB, "Enter": Keys.ENTER, "ArrowDown": Keys.ARROW_DOWN}


def find():
    """The paths of Firefox and geckodriver, or None. With both, Selenium downloads nothing."""
    names = (os.environ.get("TRL_COMPAT_FIREFOX"), "firefox-esr", "firefox")
    found = next(filter(None, (shutil.which(name) for name in names if name)), None)
    return found and shutil.which("geckodriver") and (found, shutil.which("geckodriver"))


def launch():
    assert find(), MISSING
    options = webdriver.FirefoxOptions()
    options.binary_location, geckodriver = find()
    options.add_argument("-headless")
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(geckodriver))


class Page:
    def __init__(self, driver, viewport, on_error):
        self._driver, self.keyboard = driver, self
        # A window cannot be as narrow as a phone, but its viewport can.
        driver.browsing_context.set_viewport(driver.current_window_handle, viewport=viewport)
        self._handler = driver.script.add_javascript_error_handler(on_error)
        self.goto = driver.get

    @property
    def url(self):
        return self._driver.current_url

    def close(self):
        self._driver.script.remove_javascript_error_handler(self._handler)
        self.goto("about:blank")

    def evaluate(self, script, argument=None):
        call = f"const it = ({script}); return typeof it === 'function' ? it(arguments[0]) : it"
        return self._driver.execute_script(call, argument)

    def wait_for_selector(self, selector):
        def shown(driver):
            found = driver.find_elements(By.CSS_SELECTOR, selector)
            return next((one for one in found if one.is_displayed()), None)

        return WebDriverWait(self._driver, 60, 0.1).until(shown)

    def click(self, selector):
        self.wait_for_selector(selector).click()

    def fill(self, selector, text):
        self.wait_for_selector(selector).clear()
        self.wait_for_selector(selector).send_keys(text)

    def select_option(self, selector, value):
        Select(self.wait_for_selector(selector)).select_by_value(value)

    def inner_text(self, selector):
        return self.wait_for_selector(selector).get_property("innerText")

    def input_value(self, selector):
        return self.wait_for_selector(selector).get_property("value")

    def press(self, key):
        webdriver.ActionChains(self._driver).send_keys(_KEYS[key]).perform()
