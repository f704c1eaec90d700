"""The main interactions of each chapter in Firefox, at laptop and phone widths."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By


@pytest.fixture
def open_fragment(firefox, lab_url):
    def open_fragment(fragment):
        firefox.open_url(f"{lab_url}#{fragment}")
        firefox.wait_until("document.querySelector('#stage').ariaBusy === 'false'")
        assert firefox.get_overflow() == 0

    return open_fragment


def click_button(firefox, text):
    firefox.driver.find_element(By.XPATH, f"//button[.='{text}']").click()


def test_line_refits_after_edits(firefox, open_fragment):
    open_fragment("line?data=lesson")
    click_button(firefox, "Add large tumours")
    firefox.wait_for_text(".equation", "0.092105 x + 0.210526")
    ActionChains(firefox.driver).context_click(firefox.find("[data-point='7']")).perform()
    firefox.wait_for_text(".equation", "0.117391 x + 0.152174")
    step = firefox.find(".frame").rect["width"] / 12.5  # pixels per unit of x
    handle = firefox.find("[data-point='6']")
    ActionChains(firefox.driver).drag_and_drop_by_offset(handle, round(-3 * step), 0).perform()
    firefox.wait_until(r"/,\[(6\.9|7|7\.1),1\]\]$/.test(location.hash)")
    click_button(firefox, "Remove")
    firefox.wait_for_text(".equation", "0.257143")


def test_score_follows_slider(firefox, open_fragment):
    open_fragment("score?data=lesson&w=1.15&b=-3.6")
    firefox.find("[aria-label='Weight, w']").send_keys(Keys.ARROW_RIGHT)
    firefox.wait_for_text("#notes", "inclusive, so the answer is malignant")


def test_descent_takes_step(firefox, open_fragment):
    open_fragment("descent?data=lesson&overlap=false&rate=0.1&step=0&start=[0,0]")
    click_button(firefox, "Step")
    firefox.wait_for_text("dd", "0.0750")  # 0.1 * mean((y - 0.5) * x)


def test_boundary_adds_third_class(firefox, open_fragment):
    open_fragment("boundary?data=lesson")
    firefox.find("[role=switch]").click()
    firefox.wait_until("document.querySelectorAll('.border[d^=M]').length === 3")


def test_decide_accepts_typed_cost(firefox, open_fragment):
    open_fragment("decide")
    cost = firefox.find("[type=number][aria-label='A miss costs']")
    cost.send_keys(Keys.END, "9", Keys.ENTER)
    firefox.wait_for_text("#notes", "1 / (1 + 19) = 0.05")
    click_button(firefox, "Best in theory")
    firefox.wait_for_text("#notes", "At a threshold of 0.05 ")
    firefox.wait_until("document.querySelectorAll('.js-plotly-plot').length === 3")
