"""The fleet page. It shows and sends only what its operator's token could through the API."""
