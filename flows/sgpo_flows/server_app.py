"""The program that runs Prefect's server for sgpo."""

import argparse
import gc
import os

import uvicorn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("--temporary", action="store_true", help="no UI, and no scheduler")
    arguments = parser.parse_args()
    os.umask(0o077)  # its database holds the runs' logs and patches, and the blocks' secrets
    # Booting makes many objects that all stay, so frequent collections free nothing.
    gc.set_threshold(50_000)
    from prefect.server.api.server import create_app

    uvicorn.run(
        create_app(ephemeral=arguments.temporary, final=True),
        host=arguments.host,
        port=arguments.port,
        log_level="error",
        timeout_graceful_shutdown=3,
    )


if __name__ == "__main__":
    main()
