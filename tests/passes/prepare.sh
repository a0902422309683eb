# Node 2 is for the browser, node 3 has User Credential, and node 4 is made to misbehave.
export ZWAVE_NODES="2 3 4"
export PEERS="mosquitto zwave matter ha"
