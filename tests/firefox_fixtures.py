"""Firefox through Selenium. Playwright drives only its own patched build of Firefox."""

import gc
import warnings
from dataclasses import dataclass
from typing import Any

import pytest

TIMEOUT_SECONDS = 60


@dataclass
class FirefoxPage:
    driver: Any

    def open_url(self, url):
        self.driver.get("about:blank")  # a change of fragment alone would keep the page's state
        self.driver.get(url)

    def find(self, selector):
        """Return the first element that matches `selector`, scrolled into view."""
        element = self.driver.find_element("css selector", selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def wait_until(self, expression, *arguments):
        """Wait until the JavaScript `expression` is true."""
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, TIMEOUT_SECONDS, poll_frequency=0.1).until(
            lambda driver: driver.execute_script(f"return {expression}", *arguments),
            f"{expression} is false for {arguments}",
        )

    def wait_for_text(self, selector, text):
        expression = "document.querySelector(arguments[0])?.textContent.includes(arguments[1])"
        self.wait_until(expression, selector, text)

    def get_overflow(self):
        """Return the number of pixels by which the page scrolls horizontally."""
        root = self.driver.find_element("css selector", "html")
        return root.get_property("scrollWidth") - root.get_property("clientWidth")


@pytest.fixture(scope="session")
def firefox_driver(program):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("--headless")
    options.enable_bidi = True  # for a viewport narrower than the window's minimum
    driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    yield driver
    with warnings.catch_warnings():  # Selenium never closes geckodriver's response to /shutdown
        warnings.filterwarnings("ignore", "Implicitly cleaning up <HTTPError", ResourceWarning)
        driver.quit()
        gc.collect()


@pytest.fixture(params=[1280, 390], ids=["laptop", "phone"])
def firefox(firefox_driver, request):
    firefox_driver.browsing_context.set_viewport(
        context=firefox_driver.current_window_handle,
        viewport={"width": request.param, "height": 850},
    )
    return FirefoxPage(firefox_driver)
