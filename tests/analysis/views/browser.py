"""Headless Chromium, kept off the network."""

import shutil

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def chromium():
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium(), args=FLAGS)
