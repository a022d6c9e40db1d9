// The library of shop.ts. Its types take lines that the generated code does not have.
interface Rate {
  factor: number;
}

type Amount = number;

const applyRates = (rate: Rate, turns: number): Amount => {
  let x: Amount = rate.factor;
  for (let i = 0; i < turns; i++) x = Math.imul(Math.imul(x, x) + i, x) | 1; // HOT
  return x;
};

export class PriceList {
  constructor(private factor: number) {}

  totalWithTax(turns: number): Amount {
    return applyRates({ factor: this.factor }, turns);
  }
}
