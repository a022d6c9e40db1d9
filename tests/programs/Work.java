// Java workloads whose profiles are known. The tests look for the comments in capitals.
// Usage: java example.Work SCENARIO SECONDS
package example;

import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

public final class Work {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static long state = 1;
    private static volatile long sink;

    private Work() {}

    // It varies, so that a workload cannot fall into step with the sampling clock.
    static int nextSlice() {
        state = state * 6364136223846793005L + 1442695040888963407L;
        return 30000 + (int) (state >>> 48);
    }

    static long hot(int turns) {
        long x = sink;
        for (int i = 0; i < 3 * turns; i++) { x = (x * x + i) * x ^ x >>> 7; } // HOT
        return x;
    }

    static long cold(int turns) {
        long x = sink;
        for (int i = 0; i < turns; i++) { x = (x * x + i) * x ^ x >>> 7; } // COLD
        return x;
    }

    static void split() {
        int turns = nextSlice();
        sink = hot(turns); // CALL HOT
        sink = cold(turns); // CALL COLD
    }

    static long twin(int turns) {
        return hot(turns);
    }

    static long twin(String[] unused, long turns) {
        return cold((int) turns);
    }

    static void twinless() {
        for (int i = 0; i < 30; i++) {
            calls();
        }
    }

    static void overloads() {
        int turns = nextSlice();
        sink = twin(turns);
        sink = twin(null, turns);
        twinless();
    }

    // Nearly all of its time is in prologues and epilogues.
    static long tiny(int depth, long x) {
        return depth == 0 ? x : tiny(depth - 1, x + 1) + 1;
    }

    static void calls() {
        for (int i = 0; i < 1000; i++) {
            sink = tiny(8, i);
        }
    }

    static int squares(int x) {
        x = x * x + 11;
        x = x * x + 13;
        x = x * x + 17;
        x = x * x + 19;
        return x * x + 23;
    }

    // The loop has no call once that method is inlined, and so no safepoint in it.
    static void inlines() {
        int x = (int) sink;
        for (int i = 0; i < 2000; i++) {
            x = squares(x + i);
        }
        sink = x;
    }

    static void inNative() {
        byte[] data = new byte[1 << 16];
        for (int i = 0; i < data.length; i++) {
            data[i] = (byte) (nextSlice() % 5);
        }
        Deflater deflater = new Deflater(9);
        deflater.setInput(data);
        deflater.finish();
        deflater.deflate(new byte[1 << 17]);
        deflater.end();
    }

    // The JVM itself calls a class's initialiser, so that is Java under native under Java.
    static final class Initialised {
        static long value;

        static {
            repeat(Work::split, Double.parseDouble(System.getProperty("seconds")));
        }
    }

    public static final class Plugin implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            for (int i = 0; i < 300; i++) {
                x = x * x + i;
            }
            return x;
        }
    }

    // Each call loads a class afresh, gets it compiled and lets go of it.
    static void churn() {
        try (InputStream stream = Work.class.getResourceAsStream("Work$Plugin.class")) {
            byte[] bytes = new byte[stream.available()];
            new java.io.DataInputStream(stream).readFully(bytes);
            Class<?> plugin = new ClassLoader(null) {
                Class<?> define() {
                    return defineClass(null, bytes, 0, bytes.length);
                }
            }.define();
            LongUnaryOperator operator = (LongUnaryOperator) plugin.getConstructor().newInstance();
            for (int i = 0; i < 6000; i++) {
                sink = operator.applyAsLong(i);
            }
            if (nextSlice() % 16 == 0) {
                System.gc();
            }
        } catch (ReflectiveOperationException | java.io.IOException error) {
            throw new IllegalStateException(error);
        }
    }

    static class Shape {
        long run(double seconds) {
            return 0;
        }
    }

    static final class LateShape extends Shape {
        @Override
        long run(double seconds) {
            return 1;
        }
    }

    private static Shape shape = new Shape();

    // Its compiled code assumes that Shape has no subclass, and is on the stack when one appears.
    static long trusting(double seconds) {
        return breakTrust(seconds) + shape.run(seconds);
    }

    static long breakTrust(double seconds) {
        if (seconds > 0) {
            try {
                Class.forName("example.Work$LateShape");
            } catch (ClassNotFoundException error) {
                throw new IllegalStateException(error);
            }
            repeat(Work::split, seconds);
        }
        return 0;
    }

    static void deoptimise(double seconds) {
        for (int i = 0; i <= 50000; i++) {
            sink = trusting(i == 50000 ? seconds : 0);
        }
    }

    static void repeat(Runnable step, double seconds) {
        long end = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (THREADS.getCurrentThreadCpuTime() < end) {
            step.run(); // STEP
        }
    }

    static void inVirtualThread(double seconds) throws Exception {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        Runnable body = () -> {
            while (System.nanoTime() < end) {
                split();
                Thread.yield();
            }
        };
        ((Thread) start.invoke(null, body)).join();
    }

    // Its name is beyond U+FFFF.
    static void \ud835\udc53() {
        split();
    }

    static void inNamedThreads(double seconds) throws InterruptedException {
        for (String end : new String[] {"exec-1", "Poller \u00e9", "\u4e16\ud83d\ude00"}) {
            Runnable body = () -> repeat(Work::\ud835\udc53, seconds);
            Thread thread = new Thread(body, "http-nio-127.0.0.1-8080-" + end);
            thread.start();
            thread.join();
        }
    }

    static final String[] WORDS = {"pear", "peach", "p", "pea", "plum, in a name that is long"};

    // The code that is inlined for this pushes a register.
    static void compares() {
        long x = 0;
        for (int i = 0; i < 100000; i++) { x += WORDS[i % 5].compareTo(WORDS[i % 4]); }
        sink = x;
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[1]);
        System.setProperty("seconds", arguments[1]);
        System.out.println("ready");
        if (arguments[0].equals("waits")) {
            System.in.read();
        }
        switch (arguments[0]) {
            case "overloads": repeat(Work::overloads, seconds); break;
            case "compares": repeat(Work::compares, seconds); break;
            case "calls": repeat(Work::calls, seconds); break;
            case "inlines": repeat(Work::inlines, seconds); break;
            case "native": repeat(Work::inNative, seconds); break;
            case "initialiser": sink = Initialised.value; break;
            case "churn": repeat(Work::churn, seconds); break;
            case "deoptimise": deoptimise(seconds); break;
            case "threads": inNamedThreads(seconds); break;
            case "virtual": inVirtualThread(seconds); break;
            default: repeat(Work::split, seconds); // MAIN
        }
        System.out.println("done");
    }
}
