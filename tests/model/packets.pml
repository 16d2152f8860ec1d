/* The packets of pyshmem/transport/outbox.py and inbox.py, for spin. test_packets.py runs it.
 *
 * Two PEs each make CALLS calls on the other, in any order of: a put, which may fill its packet; a
 * get; and a quiet. A poll may come at any moment, as from the progress thread, but need not: only
 * waits are sure to poll. Messages take any time, and keep their order. spin checks that
 *   - records are applied in the order in which they were written,
 *   - when a quiet or a get returns, every earlier record has been applied,
 *   - a PE never has more than CREDIT + 1 packets to serve (the one more only asks), and
 *   - no PE is left waiting, although both flood each other.
 *
 * A packet costs one credit. A stream asks for a reply when ASK_AT are spent since it last did.
 * With SERVE 0, a PE that waits for credit does not serve.
 */

chan requests[2] = [CREDIT + 2] of { byte, byte, bit };  /* first and last record, asking */
chan replies[2] = [CREDIT + 2] of { bit };
chan asking[2] = [CREDIT + 2] of { byte };  /* what each awaited reply will confirm */

byte applied[2];  /* records, by target */
byte arrived;     /* PEs in finalize */

#define OTHER (1 - _pid)

inline send(ask) {
    spent++;
    asks = ask || spent - asked >= ASK_AT;
    requests[OTHER]!sent + 1, written, asks;
    assert(len(requests[OTHER]) <= CREDIT + 1);
    sent = written;
    if
    :: asks -> asked = spent; asking[_pid]!spent
    :: else
    fi;
    asks = 0
}

inline serve() {
    requests[_pid]?first, last, asks;
    assert(first == applied[_pid] + 1);
    applied[_pid] = last;
    if
    :: asks -> replies[OTHER]!1
    :: else
    fi;
    first = 0; last = 0; asks = 0
}

inline take_reply() {
    replies[_pid]?_;
    asking[_pid]?confirmed
}

inline wait(condition, serving) {
    do
    :: condition -> break
    :: atomic { serving && nempty(requests[_pid]) -> serve() }
    :: atomic { nempty(replies[_pid]) -> take_reply() }
    od
}

inline write() {
    wait(written > sent || spent - confirmed < CREDIT, SERVE);
    written++
}

inline quiet() {
    atomic {
        if
        :: written > sent || asked != spent -> send(1)
        :: else
        fi
    };
    wait(confirmed == spent, 1);
    assert(applied[OTHER] == written)
}

active [2] proctype pe() {
    byte calls, written, sent, spent, asked, confirmed, first, last;
    bit asks;
    do
    :: calls < CALLS ->
        calls++;  /* each skip commits to its call before that can wait */
        if
        :: skip; write()
        :: skip; write(); atomic { send(0) }
        :: skip; write(); atomic { send(1) }; wait(confirmed == spent, 1); assert(applied[OTHER] == written)
        :: quiet()
        fi
    :: calls == CALLS -> break
    :: atomic { written > sent -> send(0) }
    :: atomic { nempty(requests[_pid]) -> serve() }
    :: atomic { nempty(replies[_pid]) -> take_reply() }
    od;
    quiet();
    arrived++;
    wait(arrived == 2, 1)
}
