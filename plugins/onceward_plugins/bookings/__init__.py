"""Guest passes that follow a booking calendar."""
