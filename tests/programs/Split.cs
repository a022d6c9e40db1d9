// CallsHot > Hot takes three parts of the time, and CallsCold > Cold one. Usage: SECONDS
using System;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Split
{
    [DllImport("libc")]
    static extern long clock();

    static double Now() => clock() / 1e6;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Hot(int turns)
    {
        int value = 3;
        for (int i = 0; i < turns; i++)
            value = (value * value + i) * value | 1;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Cold(int turns)
    {
        int value = 3;
        for (int i = 0; i < turns; i++)
            value = (value * value + i) * value | 1;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CallsHot(int turns) => Hot(turns) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CallsCold(int turns) => Cold(turns) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Drive(double seconds)
    {
        var random = new Random();
        for (double due = 0, hotTime = 0, coldTime = 0; 4 * due < seconds;)
        {
            due += 0.002 + 0.002 * random.NextDouble();
            for (double start = Now() - hotTime; (hotTime = Now() - start) < 3 * due;)
                CallsHot(200000);
            for (double start = Now() - coldTime; (coldTime = Now() - start) < due;)
                CallsCold(200000);
        }
    }

    static void Main(string[] arguments)
    {
        Drive(double.Parse(arguments[0], CultureInfo.InvariantCulture));
    }
}
