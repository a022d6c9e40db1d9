// Java workloads in which it is known which inlined method is slow, and what a call reaches.
// Usage: java Blame SCENARIO SECONDS
import java.lang.management.ManagementFactory;

public final class Blame {
    private static final int WORDS = 1 << 24;
    private static volatile int sink;

    static int waitsForMemory(int[] table, int index) {
        return table[index & (table.length - 1)];
    }

    static int scrambles(int index) {
        return index * 9 + 1;
    }

    static int chase(int[] table, int index) {
        for (int turn = 0; turn < 500; turn++) {
            index = scrambles(waitsForMemory(table, index));
        }
        return index;
    }

    abstract static class Job {
        abstract int run(int x);
    }

    static int spin(int x, int turns) {
        for (int i = 0; i < turns; i++) {
            x = (x * x + i) * x ^ x >>> 7;
        }
        return x;
    }

    static final class Heavy extends Job {
        int run(int x) { return spin(x, 3000); }
    }

    static final class Light extends Job {
        int run(int x) { return spin(x, 1000); }
    }

    static final class Idle extends Job {
        int run(int x) { return x + 1; }
    }

    static int dispatch(Job job, int x) {
        return job.run(x);
    }

    public static void main(String[] arguments) {
        boolean chases = arguments[0].equals("chase");
        int[] table = new int[chases ? WORDS : 0];
        for (int i = 0; i < table.length; i++) {
            table[i] = i * 40501 + 6;
        }
        Job[] jobs = {new Heavy(), new Light(), new Idle()};
        var threads = ManagementFactory.getThreadMXBean();
        double end = threads.getCurrentThreadCpuTime() + Double.parseDouble(arguments[1]) * 1e9;
        while (threads.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 30; i++) {
                sink = chases ? chase(table, sink) : dispatch(jobs[i % 3], sink);
            }
        }
    }
}
