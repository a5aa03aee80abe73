"""Neural networks, each written once, and the engines that run them."""
