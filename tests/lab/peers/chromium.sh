# The browser. tests/support/browser.py starts it.
install_peer() { debian chromium-headless-shell fonts-liberation; }
