// Usage: node page_load.js PLAYWRIGHT CHROMIUM PAGE
// Prints the seconds until the page is drawn and takes input, for five new tabs.
'use strict';

const [playwright, executablePath, path] = process.argv.slice(2);

(async () => {
  const browser = await require(playwright).chromium.launch({ executablePath, args: ['--disable-gpu'] });
  for (let round = 0; round < 5; round++) {
    const page = await browser.newPage();
    const start = Date.now();
    await page.goto(`file://${path}`);
    await page.waitForSelector('body[aria-busy=false]');
    console.log((Date.now() - start) / 1000);
    await page.close();
  }
  await browser.close();
})();
