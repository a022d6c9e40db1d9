// Most of the time goes to the line marked HOT in prices.ts, by way of the line marked CALL.
import { PriceList } from './prices';

declare const process: { argv: string[]; cpuUsage(): { user: number } };

function addUpOrders(list: PriceList): number {
  return list.totalWithTax(20000) + 1; // CALL
}

const prices = new PriceList(3);
while (process.cpuUsage().user < Number(process.argv[2]) * 1e6) addUpOrders(prices);
(globalThis as { kept?: unknown }).kept = [addUpOrders, PriceList];
setTimeout(() => {}, 150); // what was compiled last can be read only while the process lasts
