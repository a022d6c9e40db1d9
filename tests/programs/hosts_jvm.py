"""Runs Python and Java in one thread, for half the time each. Usage: LIBJVM SECONDS"""

import sys
from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int, c_void_p, cast
from time import thread_time as now

JNI_VERSION_10 = 0xA0000
FIND_CLASS, GET_STATIC_METHOD_ID, CALL_STATIC_VOID_METHOD_A = 6, 113, 143


class Arguments(Structure):
    _fields_ = [("version", c_int), ("count", c_int), ("options", c_void_p), ("lax", c_int)]


def jni(index, *types):
    table = cast(environment, POINTER(POINTER(c_void_p)))[0]
    return CFUNCTYPE(c_void_p, c_void_p, *types)(table[index])


def in_python():
    value = 3
    for i in range(5000):
        value = (value * value + i) & 0xFFFF


def calls_java():
    call(environment, work, split, None)


def drive(function, seconds):
    end = now() + seconds
    while now() < end:
        function()


vm, environment = c_void_p(), c_void_p()
if CDLL(sys.argv[1]).JNI_CreateJavaVM(
    byref(vm), byref(environment), byref(Arguments(JNI_VERSION_10))
):
    sys.exit("the JVM did not start")
work = jni(FIND_CLASS, c_char_p)(environment, b"example/Work")
split = jni(GET_STATIC_METHOD_ID, c_void_p, c_char_p, c_char_p)(environment, work, b"split", b"()V")
call = jni(CALL_STATIC_VOID_METHOD_A, c_void_p, c_void_p, c_void_p)
for each in [in_python, calls_java] * 5:
    drive(each, float(sys.argv[2]) / 10)
