"""Builds for Windows, aarch64 Linux and macOS from x86-64 Linux, and runs the first two in emulators."""
