"""The benchmarks of `./dev bench`. docs/development.md gives their methods."""
