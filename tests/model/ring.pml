/* The flags and slots of scoll/components/sm/ring.py, for spin. test_ring.py runs it.
 *
 * N members take STEPS steps. Each step is any of: a meet, after which every member reads the data
 * of all, or a follow of any one member, whose data the others read. spin tries every such program
 * in every interleaving, and checks that
 *   - every hash and every datum that is read is the one of the reader's own step, and
 *   - no member is left waiting.
 *
 * A function of ring.py that returns IN_PROGRESS, and is called again, is a wait here.
 *
 * Bit me * N + other of HEARS0 and HEARS1 says whom a member hears at that level of the butterfly.
 * REACH is how far past its last meet a member may write: SLOTS - 1 in the code.
 *
 * With SLEEPS the members share cores. A meet then has one level, and a fold is a further kind of
 * step, which keeps the butterfly. Sleeps have no time-out here, so a lost wake-up leaves a member
 * waiting. ROOT_WAKES is 1 in the code.
 *
 * Memory is sequentially consistent here, which the code gets from release and acquire on stamps,
 * and from the fences around the futex.
 */

#define AT(member) ((member) * SLOTS + step % SLOTS)
#define STAMP(level) (step * LEVELS + (level))
#define HEARS(level, other) (((level -> HEARS1 : HEARS0) >> (_pid * N + other)) & 1)
#define MEET (N + 1)
#define FOLD (N + 2)

byte stamp[N * SLOTS], hash[N * SLOTS], data[N * SLOTS];

/* A bit for each member that has marked the futex since its count last went up. */
byte marked;

/* The program: 1 + the member to follow, MEET or FOLD. The first to reach a step chooses it. */
byte program[STEPS + 1], taken[STEPS + 1];

inline post(level) {
    if
    :: level == 0 -> hash[AT(_pid)] = step
    :: else
    fi;
    stamp[AT(_pid)] = STAMP(level);
#if SLEEPS
    other = 0;
    do
    :: other < N && stamp[AT(other)] >= STAMP(level) -> other++
    :: other == N -> marked = 0; break
    :: else -> break
    od;
    other = 0
#endif
}

inline hear(member, level) {
#if SLEEPS
    do
    :: stamp[AT(member)] >= STAMP(level) -> break
    :: else ->
        marked = marked | 1 << _pid;
        if
        :: stamp[AT(member)] >= STAMP(level)
        :: else -> !(marked & 1 << _pid)
        fi
    od;
#else
    stamp[AT(member)] >= STAMP(level);
#endif
    assert(hash[AT(member)] == step)
}

inline butterfly() {
    for (round : 0 .. LEVELS - 1) {
        if
        :: round > 0 -> post(round)
        :: else
        fi;
        for (other : 0 .. N - 1) {
            if
            :: other != _pid && HEARS(round, other) -> hear(other, round)
            :: else
            fi
        }
    }
    met = step
}

inline meet() {
#if SLEEPS
    for (other : 0 .. N - 1) {
        if
        :: other != _pid -> hear(other, 0)
        :: else
        fi
    }
    met = step
#else
    butterfly()
#endif
}

inline follow(member) {
    if
    :: step - met == REACH ->
        if
        :: member != _pid -> post(0)
        :: else
        fi;
        meet()
    :: else ->
        if
        :: member != _pid -> hear(member, 0)
        :: else -> marked = (ROOT_WAKES -> 0 : marked)
        fi
    fi
}

/* All have begun this step. What is left of earlier ones can only look stale, as 0 does, so
 * clearing it changes no outcome, and keeps the states few. */
inline forget() {
    d_step {
        program[step] = 0;
        for (other : 0 .. N * SLOTS - 1) {
            stamp[other] = (stamp[other] < STAMP(0) -> 0 : stamp[other]);
            hash[other] = (hash[other] < step -> 0 : hash[other]);
            data[other] = (data[other] < step -> 0 : data[other])
        }
        other = 0
    }
}

active [N] proctype Member() {
    byte step, met, round, other, kind, last = (SLEEPS -> FOLD : MEET);
    for (step : 1 .. STEPS) {
        atomic {
            if
            :: program[step] == 0 -> select (kind : 1 .. last); program[step] = kind
            :: else -> kind = program[step]
            fi;
            taken[step]++;
            if
            :: taken[step] == N -> forget()
            :: else
            fi
        }
        if
        :: kind >= MEET ->
            data[AT(_pid)] = step;
            post(0);
            if
            :: kind == FOLD -> butterfly()
            :: else -> meet()
            fi;
            d_step {
                for (other : 0 .. N - 1) {
                    assert(data[AT(other)] == step)
                }
                other = 0
            }
        :: kind == _pid + 1 ->
            data[AT(_pid)] = step;
            post(0);
            follow(_pid)
        :: else ->
            follow(kind - 1);
            assert(data[AT(kind - 1)] == step)
        fi
    }
}
