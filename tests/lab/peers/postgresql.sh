# PostgreSQL on port 5432, where the user postgres needs no password.
# Running $RUN/postgresql again starts it on the same data.
install_peer() { debian postgresql; }

start_peer() {
  local bin data=$RUN/postgresql-data
  bin=$(find /usr/lib/postgresql -name initdb -printf '%h\n' | sort -V | tail -n 1)
  chmod o+x "$RUN"
  install -d -o postgres -m 700 "$data"
  cat >"$RUN/postgresql" <<END
#!/bin/sh
cd "$data"
as="setpriv --reuid postgres --regid postgres --clear-groups"
[ -e PG_VERSION ] || \$as "$bin/initdb" --no-sync --auth trust --encoding UTF8 --locale C .
exec \$as "$bin/postgres" -D . -h 127.0.0.1 -k "" -c dynamic_shared_memory_type=mmap
END
  chmod +x "$RUN/postgresql"
  spawn postgresql "$RUN/postgresql"
}

await_peer() { timeout 60 sh -c 'until pg_isready -q -h 127.0.0.1; do sleep 0.1; done'; }
