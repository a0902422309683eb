"""The Model Context Protocol, through which an AI assistant is an ordinary, governed caller."""
