"""Where packages come from: the user's mirrors and proxies, and the tools that reach them."""
