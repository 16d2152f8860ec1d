# The format of the packets that carry accesses to other nodes.
#
# A packet is one MPI message with REQUEST_TAG: a Header, then records. A record is made of 64-bit
# words. The first is `offset << 16 | detail << 4 | kind`, where `offset` is a place in the target's
# heap, or from IN_NODE up, in the heaps of its node. Data is padded to whole words.
#
# kind         detail          further words                       adds to the reply
# PUT_BYTES    nbytes          data
# GET_BYTES    nbytes                                              data
# PUT_STRIDED  itemsize        step, count, data
# GET_STRIDED  itemsize        step, count                         data
# ATOMIC       operation       value, [expected]                   [old value]
# SMALL_ADD    amount << 1 | whether the integer has 64 bits; the amount has 11 bits with its sign
# BATCH        operation,      step, length, count, itemsize,      [old rows]
#              forms           [indices], [values], [expected]
# PUT_BULK                     nbytes
# GET_BULK                     nbytes                              is the whole reply
#
# A bulk record is the last of its packet. The data of a PUT_BULK follows in a message of its own,
# with the header's tag plus 1. An operation is `op | type << 4`, as in atomic.pxd, and FETCHES.

from libc.stdint cimport int32_t, int64_t

cdef extern from *:
    const int64_t IN_NODE "((int64_t)1 << 47)"

cdef struct Header:
    int32_t source
    int32_t tag  # of the reply
    int32_t reply  # its bytes, or NO_REPLY. Even an empty one says that all so far is applied
    int32_t unused

cdef enum:
    PUT_BYTES = 1
    GET_BYTES
    PUT_STRIDED
    GET_STRIDED
    ATOMIC
    BATCH
    PUT_BULK
    GET_BULK
    SMALL_ADD

# Bits of a detail.
cdef enum:
    FETCHES = 0x80
    NARROW_INDICES = 0x100  # 32 bits each. With neither kind, a batch goes through rows 0, 1, 2...
    WIDE_INDICES = 0x200
    ONE_VALUE = 0x400  # for all rows
    ONE_EXPECTED = 0x800

cdef enum:
    REQUEST_TAG = 0
    NO_REPLY = -1
    MOST_DETAIL = 4032  # bytes in the detail of a record
    SMALLEST_PACKET = 8448  # holds any record of MOST_DETAIL bytes, and a batch of one such row
    LARGEST_PACKET = 61440  # just under what MPIs send over TCP without a handshake
    MOST_BULK = 1073741824  # MPI's counts are ints
