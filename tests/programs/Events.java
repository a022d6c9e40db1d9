package example;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Deoptimises, allocates and waits for locks, and prints how much. */
public final class Events {
    interface Shape {
        int area(int side);
    }

    static final class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static final Lock LOCK = new ReentrantLock();
    static volatile Object kept;
    static long inMonitor;
    static long inLock;

    static int measure(Shape shape, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += shape.area(i + sum); // the call that meets new classes
        }
        return sum;
    }

    static void deoptimise() {
        Shape[] shapes = {side -> side * 3 + 1, side -> side ^ 5, side -> side / 7};
        for (int kinds = 1; kinds <= shapes.length; kinds++) {
            for (int i = 0; i < 30_000; i++) {
                kept = new int[500 + measure(shapes[i % kinds], 500) % 2];
            }
        }
        System.gc();
    }

    // These two take 3,072 and 1,024 bytes an object.
    static void makeBuffers() {
        kept = new byte[3056]; // the line of buffers
    }

    static void makeTables() {
        kept = new long[126];
    }

    static void allocate(int rounds) {
        for (int i = 0; i < rounds; i++) {
            makeBuffers();
            makeTables();
        }
        System.out.println(4096L * rounds);
    }

    static void enterMonitor() {
        long start = System.nanoTime();
        synchronized (LEDGER) {
            inMonitor += System.nanoTime() - start;
        }
    }

    static void takeLock() {
        long start = System.nanoTime();
        LOCK.lock(); // the line of the lock
        inLock += System.nanoTime() - start;
        LOCK.unlock();
    }

    /** Lets another thread wait for what the caller holds. */
    static Thread keepWaiting(Runnable waiter, int milliseconds) throws InterruptedException {
        Thread thread = new Thread(waiter, "waiter");
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
        Thread.sleep(milliseconds);
        return thread;
    }

    /** Neither of these is a wait for a lock. */
    static void idle() throws InterruptedException {
        new CountDownLatch(1).await(20, TimeUnit.MILLISECONDS);
        new LinkedBlockingQueue<Object>().poll(20, TimeUnit.MILLISECONDS);
    }

    static void contend(int rounds) throws InterruptedException {
        for (int i = 0; i < rounds; i++) {
            Thread waiter;
            synchronized (LEDGER) {
                waiter = keepWaiting(Events::enterMonitor, 60);
            }
            waiter.join();
            LOCK.lock();
            waiter = keepWaiting(Events::takeLock, 20);
            LOCK.unlock();
            waiter.join();
            idle();
        }
        System.out.println(inMonitor + " " + inLock);
    }

    /** It first waits for a line, or for the end of its input, and at its end again. */
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
        for (String scenario : arguments) {
            if (scenario.equals("deoptimise")) {
                deoptimise();
            } else if (scenario.equals("allocate")) {
                allocate(1_000_000);
            } else {
                contend(5);
            }
        }
        System.out.println("done");
        System.in.read();
    }
}
