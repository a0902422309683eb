"""The Cloud's database, on SQLite or PostgreSQL. It is the only state that workers share."""
