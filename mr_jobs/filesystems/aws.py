"""AWS clients, and the translation of their errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from closedsets_core.errors import InputError, RunError

# botocore backs off exponentially between attempts, up to 20 s.
MAX_ATTEMPTS = 12
THROTTLING_CODES = ("ThrottlingException", "SlowDown")
_CREDENTIALS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")


def create_client(
    service: str,
    get_setting: Callable[[str], Any] = lambda name: None,
    max_attempts: int = MAX_ATTEMPTS,
) -> Any:
    """Return a client for `service`. Settings that are None come from the AWS profile."""
    config = Config(retries={"mode": "standard", "total_max_attempts": max_attempts})
    try:
        credentials = {name: get_setting(name) for name in _CREDENTIALS}
        session = boto3.Session(region_name=get_setting("region"), **credentials)
        if session.region_name or service == "s3":
            endpoint = get_setting(f"{service}_endpoint")
            return session.client(service, endpoint_url=endpoint, config=config)
    except (BotoCoreError, ValueError) as error:
        raise InputError(
            f"The AWS settings are invalid ({error}). Correct the profile or the mrjob "
            "configuration."
        ) from None
    raise InputError("No AWS region is set. Set region in the mrjob configuration.")


@contextmanager
def translate_errors(action: str, error_type: type[RunError] = RunError) -> Iterator[None]:
    """Raise AWS errors as `InputError` or `error_type`. `action` follows "Could not"."""
    try:
        yield
    except NoCredentialsError:
        raise InputError(
            "There are no AWS credentials. Set AWS_PROFILE, or run `aws configure`."
        ) from None
    except ClientError as error:
        code, message = (error.response["Error"].get(name, "") for name in ("Code", "Message"))
        cause = f"Could not {action} ({code}: {message.rstrip('.')})."
        if code == "NoSuchBucket":
            raise InputError(f"{cause} Create the bucket, or name one that exists.") from None
        if code in ("InvalidRequestException", "ValidationException"):
            raise InputError(f"{cause} Check the mrjob configuration and its region.") from None
        if code in THROTTLING_CODES:
            raise error_type(f"{cause} Run again when the account is less busy.") from None
        raise error_type(f"{cause} Check your AWS credentials and permissions.") from None
    except (BotoCoreError, Boto3Error) as error:
        reason = " ".join(str(error).split())
        raise error_type(
            f"Could not {action} ({reason}). Check the URI, the network and your permissions."
        ) from None


def iter_entries(client: Any, operation: str, key: str, **arguments: Any) -> Iterator[Any]:
    """Yield the entries under `key` in every page of the response to `operation`."""
    for page in client.get_paginator(operation).paginate(**arguments):
        yield from page.get(key, ())
