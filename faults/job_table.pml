/* Three job ids, any number of repeats of each, and one grant with one use that may be revoked.
 * A commit and a crash can come between any two steps. model.py fills in the moves. */

#define JOBS 3
#define USES 1
#define STILL_ALLOWED ((now.used < USES || !USES_CHECKED_ON_TURN) \
                       && (!now.revoked || !REVOCATION_CHECKED_ON_TURN))
#define IS_OPEN(row) (row == is_new || row == is_edge_accepted || row == is_attempted)
#define FOR_EACH_JOB for (each : 0 .. JOBS - 1)

mtype = { is_new, is_edge_accepted, is_attempted, is_edge_rejected, is_provider_accepted,
          is_provider_rejected, is_unknown, driving, sent }

typedef Ledger { mtype row[JOBS]; byte used; bool revoked }
Ledger now;   /* What a transaction sees. */
Ledger disk;  /* What outlasts a crash. */
mtype phase[JOBS];
bool starting;

/* What really happened, which the gateway cannot see. */
byte calls[JOBS];
bool acted[JOBS];
bool too_late[JOBS];

hidden byte each;
hidden byte all_calls, open_rows, new_rows;
hidden byte at_most_once, within_its_uses, not_after_revocation, receipt_is_true;

inline copy(to, from) {
    FOR_EACH_JOB { to.row[each] = from.row[each] }
    to.used = from.used;
    to.revoked = from.revoked
}

inline count() {
    all_calls = 0; open_rows = 0; new_rows = 0;
    FOR_EACH_JOB {
        all_calls = all_calls + calls[each];
        open_rows = open_rows + IS_OPEN(now.row[each]);
        new_rows = new_rows + (now.row[each] == is_new)
    }
}

/* Without DURABLE_FIRST two lesser promises break sooner, and would hide the double effect. */
inline check_promises() {
    FOR_EACH_JOB {
        at_most_once = calls[each] <= 1;
        assert(at_most_once);
        not_after_revocation = !(calls[each] && too_late[each]);
        assert(not_after_revocation);
        receipt_is_true = (disk.row[each] != is_edge_rejected || !calls[each]) &&
            (disk.row[each] != is_provider_accepted || acted[each]) &&
            (disk.row[each] != is_provider_rejected || !acted[each]);
        assert(receipt_is_true || !DURABLE_FIRST)
    }
    count();
    within_its_uses = all_calls <= USES;
    assert(within_its_uses || !DURABLE_FIRST)
}

active [JOBS] proctype job() {
    byte j = _pid;
    end: do
    :: atomic {
        if
        /* A request arrives. A repeat of an id that has a row changes nothing. */
        :: !starting && !phase[j] && !now.row[j] -> now.row[j] = is_new; phase[j] = driving
        MOVES
        :: phase[j] == driving && now.row[j] == is_attempted &&
           (disk.row[j] == is_attempted || !DURABLE_FIRST) ->
            calls[j]++;
            phase[j] = sent;
            if :: acted[j] = true :: skip fi
        :: phase[j] && !IS_OPEN(now.row[j]) -> phase[j] = 0
        fi;
        check_promises()
    }
    od
}

active proctype machine() {
    do
    :: d_step {  /* A commit. No transaction ends with a row that is still new. */
        count();
        if :: !new_rows -> copy(disk, now) :: else fi;
        check_promises()
    }
    :: d_step { !starting -> now.revoked = true }
    :: d_step {  /* A crash. */
        copy(now, disk);
        FOR_EACH_JOB { phase[each] = 0 }
        starting = true
    }
    :: d_step {  /* No source runs before the last run's jobs are ended. */
        count();
        starting = starting && open_rows
    }
    od
}
