"""Finds the implementations of a seam, so that a contract can show that it covers them all."""

import importlib
import inspect
import pkgutil


def implementations(protocol, package):
    """Return the classes in a package that have every method of the protocol."""
    wanted = {name: _parameters(f) for name, f in vars(protocol).items() if _is_method(name, f)}
    assert wanted, f"{protocol.__name__} declares no method"
    root = importlib.import_module(package)
    names = [found.name for found in pkgutil.walk_packages(root.__path__, f"{package}.")]
    return {
        kind
        for module in map(importlib.import_module, [package, *names])
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if kind.__module__ == module.__name__
        and kind is not protocol
        and not inspect.isabstract(kind)
        if all(_accepts(kind, name, parameters) for name, parameters in wanted.items())
    }


def _is_method(name, value):
    return inspect.isfunction(value) and not name.startswith("_")


def _parameters(function):
    return list(inspect.signature(function).parameters)


def _accepts(kind, name, parameters):
    method = getattr(kind, name, None)
    return inspect.isfunction(method) and _parameters(method)[: len(parameters)] == parameters
