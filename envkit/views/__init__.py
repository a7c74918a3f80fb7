"""Results as people and programs read them: terminal, JSON, Markdown and HTML."""
