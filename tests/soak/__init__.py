"""The soak of `./dev soak`. docs/development.md says what it breaks and what it checks."""
