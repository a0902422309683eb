from .authority.grants import Grants
from .callbacks import log_fault
from .canonical import canonical_json
from .cli.logs import start_logging
from .cli.options import config_option, json_option, print_json, print_table
from .clock import Clock
from .config.certificates import certificate_findings
from .config.decoding import read_text
from .config.editing import edit_config
from .config.file import read_settings, read_time_zone
from .config.lookalikes import name_lookalike
from .config.toml import parse_toml
from .errors import ConfigError, OncewardError, PluginMistake, Refusal, StorageError
from .hours import WeeklyHours
from .jobs.allowance import Allowance, Allowed
from .jobs.consents import Consents
from .jobs.history import History
from .jobs.source import Source
from .model.capability import Arguments, Binding, Capability, Operation, Step
from .model.consent import Consent
from .model.controls import Choice, Control, Input, Scale
from .model.grant import Grant, GrantSet, Rate, StoredGrantSet
from .model.health import Finding, Health, Status
from .model.job import Outcome, Plan, Preview, Receipt, Request, Stage
from .model.limits import Range
from .model.provider import Located, Provider
from .model.settings import AdapterName, SecretFile, Settings, client_tls
from .model.target import Area, Device, Limit, Observation, Point, Target, Traits, target_identity
from .offline.backup import back_up_without_secrets
from .plugins.hooks import hookimpl
from .plugins.hosts import AdapterHost, Host
from .plugins.parts import Adapter, Service
from .registered import Registered, RegisteredByName
from .runtime.asking import ask
from .runtime.lifecycle import open_gateway
from .spreadsheet import write_csv
from .store.audit import AuditEntry
from .store.transaction import Transaction
from .times import parse_date, parse_time_ms, parse_time_of_day

__all__ = [
    "Adapter",
    "AdapterHost",
    "AdapterName",
    "Allowance",
    "Allowed",
    "Area",
    "Arguments",
    "AuditEntry",
    "Binding",
    "Capability",
    "Choice",
    "Clock",
    "ConfigError",
    "Consent",
    "Consents",
    "Control",
    "Device",
    "Finding",
    "Grant",
    "GrantSet",
    "Grants",
    "Health",
    "History",
    "Host",
    "Input",
    "Limit",
    "Located",
    "Observation",
    "OncewardError",
    "Operation",
    "Outcome",
    "Plan",
    "PluginMistake",
    "Point",
    "Preview",
    "Provider",
    "Range",
    "Rate",
    "Receipt",
    "Refusal",
    "Registered",
    "RegisteredByName",
    "Request",
    "Scale",
    "SecretFile",
    "Service",
    "Settings",
    "Source",
    "Stage",
    "Status",
    "Step",
    "StorageError",
    "StoredGrantSet",
    "Target",
    "Traits",
    "Transaction",
    "WeeklyHours",
    "ask",
    "back_up_without_secrets",
    "canonical_json",
    "certificate_findings",
    "client_tls",
    "config_option",
    "edit_config",
    "hookimpl",
    "json_option",
    "log_fault",
    "name_lookalike",
    "open_gateway",
    "parse_date",
    "parse_time_ms",
    "parse_time_of_day",
    "parse_toml",
    "print_json",
    "print_table",
    "read_settings",
    "read_text",
    "read_time_zone",
    "start_logging",
    "target_identity",
    "write_csv",
]
