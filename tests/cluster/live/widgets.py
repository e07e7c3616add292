"""A small operator whose scope and features follow its values. Usage: widgets.py VALUES_FILE NAMESPACE

For each Widget it keeps a ConfigMap in its own namespace, and a Service if service.enabled is true.
"""

import json
import ssl
import sys
import urllib.error
import urllib.request
from base64 import b64decode

import kopf
import yaml

with open(sys.argv[1]) as file:
    values = yaml.safe_load(file)
own_namespace = sys.argv[2]
login = kopf.login_with_kubeconfig(settings=kopf.OperatorSettings())


def call(method, path, body=None):
    authority = b64decode(login.ca_data).decode() if login.ca_data else None
    request = urllib.request.Request(
        f"{login.server}/api/v1/namespaces/{own_namespace}/{path}",
        method=method,
        data=body and json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {login.token}", "Content-Type": "application/json"},
    )
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=login.ca_path, cadata=authority)).close()


def ensure(resource, name, **content):
    try:
        call("GET", f"{resource}/{name}")
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        call("POST", resource, {"metadata": {"name": name}, **content})


@kopf.on.login()
def log_in(**_):
    return login


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True


@kopf.on.create("example.com", "v1", "widgets")
def reconcile(patch, **_):
    try:
        ensure("configmaps", f"{values['name']}-config")
        if values["service"]["enabled"]:
            ensure("services", values["name"], spec={"clusterIP": "None"})
        patch.status["phase"] = "Ready"
    except urllib.error.HTTPError as error:
        patch.status["phase"] = f"Failed with {error.code}"


kopf.configure(quiet=True)
kopf.run(standalone=True, clusterwide=not values["watch"], namespaces=values["watch"])
