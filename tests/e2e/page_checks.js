// Usage: node page_checks.js CHECK SETTINGS_AS_JSON
/* eslint-env browser */
/* global started */
'use strict';

const assert = require('assert/strict');
const expected = JSON.parse(process.argv[3]);
const { chromium } = require(expected.playwright);

const ready = (page) => page.waitForSelector('body[aria-busy=false]');
// Not page.url(), which learns of a change some time later.
const fragment = async (page) => new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
const cells = (page, rows) =>
  page.$$eval(rows, (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
const selectedCount = async (page) =>
  Number((await page.textContent('#range')).match(/([\d,]+) samples/)[1].replaceAll(',', ''));

// The widest box with that name, in the window's coordinates.
function boxOf(page, name) {
  return page.evaluate(async (wanted) => {
    const { flame } = await started;
    const boxes = flame.rows.flat().filter((each) => flame.nameOf(each) === wanted);
    const box = boxes.sort((a, b) => b.width - a.width)[0];
    const { left, top, width } = flame.canvas.getBoundingClientRect();
    const [x, y] = [box.x + box.width - 8, flame.topOf(box.depth) + 2];
    const colour = [...flame.canvas.getContext('2d').getImageData(x, y, 1, 1).data];
    return { x: left + x, y: top + y + 5, share: box.width / width, depth: box.depth, colour };
  }, name);
}

async function openCode(page, name) {
  const { x, y } = await boxOf(page, name);
  await page.mouse.click(x, y);
  await page.waitForSelector('#assembly tbody tr');
  assert.equal(await page.textContent('#code-name'), name);
}

function assertNear(actual, wanted, tolerance) {
  assert.ok(Math.abs(actual - wanted) <= tolerance, `${actual} is not near ${wanted}`);
}

const checks = {
  async browsing(page) {
    const hot = await boxOf(page, 'hot');
    assertNear(hot.share, expected.total.hot, 0.005);
    assert.equal(hot.depth, 2);
    await page.keyboard.press('f');
    assert.ok((await boxOf(page, 'hot')).depth > 5);
    assert.notDeepEqual((await boxOf(page, 'split')).colour, hot.colour);
    await page.keyboard.press('i');
    assert.equal((await boxOf(page, 'hot')).depth, 1);
    assertNear((await boxOf(page, 'cold')).share, expected.self.cold, 0.001);
    await page.keyboard.type('if');

    const cold = await boxOf(page, 'cold');
    await page.mouse.dblclick(cold.x, cold.y);
    assert.equal((await boxOf(page, 'cold')).share, 1);
    await page.keyboard.type('t/cold\n');
    assertNear(parseFloat(await page.textContent('#matches')), 100 * expected.total.calls_cold, 0.1);
    await page.reload();
    await ready(page);
    assert.equal((await boxOf(page, 'cold')).share, 1);
    assert.equal(await page.inputValue('#search'), 'cold');
    assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
    await page.waitForSelector('#assembly tbody tr');
    for (let i = 0; i < 3; i++) await page.keyboard.press('Escape');
    assert.equal(`${await fragment(page)}`, 'theme=dark');

    await page.keyboard.press('1');
    for (const key of ['Up', 'Up', 'Down', 'Right', 'Down']) await page.keyboard.press(`Arrow${key}`);
    await page.keyboard.press('Enter');
    await page.waitForFunction(() => document.getElementById('code-name').textContent === 'cold');
    assert.ok(await page.isVisible('#code'));
    await page.goBack();
    await page.waitForSelector('#code', { state: 'hidden' });

    await page.keyboard.press('2');
    const rows = await cells(page, '#function-table tbody tr');
    for (const [index, name] of ['hot', 'cold'].entries()) {
      assert.equal(rows[index][3].split(' ')[0], name);
      assertNear(parseFloat(rows[index][0]), 100 * expected.self[name], 0.06);
    }
    await page.click('th button:text("Total")');
    const totals = (await cells(page, '#function-table tbody tr')).map((row) => parseFloat(row[1]));
    assert.deepEqual(totals, [...totals].sort((a, b) => b - a));
    await page.click('#function-table tr[title=calls_hot]');
    assert.match((await cells(page, '#relatives table:first-child tbody tr'))[0][1], /^call /);
    assert.match((await cells(page, '#relatives table:last-child tbody tr'))[0][1], /^hot /);
    await page.keyboard.press('3');
    assert.match(await page.innerText('#health'), /of stacks complete/);
  },

  async timeline(page) {
    const { x, y, width } = await page.locator('#overview').boundingBox();
    await page.mouse.move(x + width / 2, y + 40);
    await page.mouse.down();
    await page.mouse.move(x - 20, y + 40);
    await page.mouse.up();
    assertNear(Number((await fragment(page)).get('to')), expected.half, expected.half / 200);
    await page.evaluate((to) => (location.hash = `to=${to}`), expected.half);
    await page.reload();
    await ready(page);
    assertNear(await selectedCount(page), expected.early, 1);
    await page.press('#overview', 'ArrowRight');
    assert.ok(Number((await fragment(page)).get('from')) > 0);
    await page.click('#reset');
    await page.click(`#lanes button:has-text("${expected.thread.tid}")`);
    assert.equal(await selectedCount(page), expected.thread.self);
  },

  async code(page) {
    await openCode(page, expected.name);
    const hottest = (rows) => rows.sort((a, b) => (parseFloat(b[0]) || 0) - (parseFloat(a[0]) || 0))[0];
    const line = hottest(await cells(page, '#source tbody tr'));
    assert.ok(parseFloat(line[0]) > 70);
    assert.equal(line[2], `${expected.line}`);
    assert.match(line[3], /HOT$/);
    assert.equal(hottest(await cells(page, '#assembly tbody tr'))[4].split(' ')[0], expected.mnemonic);
    await page.click('#source tr:has-text("// HOT")');
    const places = (await cells(page, '#assembly .is-chosen')).map((row) => row[5]).filter(Boolean);
    assert.deepEqual([...new Set(places)], [`line ${expected.line}`]);
    assert.match(await page.innerText('#versions'), /turbofan/);

    const share = await page.evaluate(async (name) => {
      const { profile } = await started;
      const code = profile.codes.find((c) => c.time && profile.functions[c.function].name === name);
      return code.time / profile.duration;
    }, expected.name);
    const { x, y, width } = await page.locator('#overview').boundingBox();
    await page.mouse.move(x + share * width, y + 40);
    assert.match(await page.innerText('#tooltip'), /Compiled /);
  },

  async text(page) {
    await openCode(page, expected.name);
    assert.ok((await page.innerText('#source')).includes('<b>.toy'));
    assert.ok((await page.textContent('#source')).includes(expected.name));
    await page.keyboard.press('2');
    assert.ok((await page.textContent('#functions')).includes(expected.name));
    assert.ok((await page.title()).includes('onerror'));
    await page.goto(`file://${expected.page}#zoom=x.9e9&function=99999999&tab=<img>&threads=-1&sort=<i>`);
    assert.equal(await page.locator('img').count(), 0);
    assert.equal(await page.evaluate(() => window.broken), undefined);
  },

  async waits(page) {
    assert.equal(await selectedCount(page), expected.all);
    await page.selectOption('#cpu', 'off');
    assert.equal(await selectedCount(page), expected.off);
    await page.evaluate(() => (location.hash += '&from=100000000'));
    await page.waitForSelector('#reset');
    assertNear(await selectedCount(page), expected.late, 1);
  },

  async empty(page) {
    await page.keyboard.type('i23');
    assert.match(await page.innerText('#health'), /There are no samples/);
  },
};

(async () => {
  const browser = await chromium.launch({ executablePath: expected.chromium, args: ['--disable-gpu'] });
  try {
    const page = await browser.newPage({ viewport: { width: 1300, height: 900 } });
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.stack));
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('request', (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
    await page.goto(`file://${expected.page}`);
    await ready(page);
    await checks[process.argv[2]](page);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
})();
