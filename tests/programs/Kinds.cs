// Calls Spin in each way for which the compiler makes up a name. Usage: SECONDS, for each.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

namespace Shop;

static class Kinds
{
    static double seconds;

    [DllImport("libc")]
    static extern long clock();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Spin(int turns)
    {
        int value = 3;
        for (int i = 0; i < turns; i++) value = (value * value + i) * value | 1; // HOT
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Repeat()
    {
        int sum = 0;
        for (double end = clock() + seconds * 1e6; clock() < end;)
            sum += Spin(200000);
        return sum;
    }

    static async Task<int> Leaf()
    {
        await Task.Yield();
        return Repeat() + 1; // AWAITED
    }

    static IEnumerable<int> Größen()
    {
        yield return Repeat();
    }

    static void Main(string[] arguments)
    {
        seconds = double.Parse(arguments[0], CultureInfo.InvariantCulture);
        Leaf().Wait();
        foreach (int size in Größen()) { }
        Func<int> lambda = () => Repeat() + 1;
        lambda();
        int Local() => Repeat() + 1;
        Local();
    }
}
