"""Drivers for devices that are not there: Mesa's on DRM shims, and SwiftShader."""
