// Usage: node page_checks.js CHECK[,CHECK...] SETTINGS_AS_JSON
/* eslint-env browser */
/* global started */
'use strict';

const assert = require('assert/strict');
const fs = require('fs');
const { readFigures } = require('./page_figures.js');
const expected = JSON.parse(process.argv[3]);
const { chromium } = require(expected.playwright);

const ready = (page) => page.waitForSelector('body[aria-busy=false]');
// Not page.url(), which learns of a change some time later.
const fragment = async (page) =>
  new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
const cells = (page, rows) =>
  page.$$eval(rows, (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
const focusedPart = (page) => page.evaluate(() => document.activeElement.closest('[id]')?.id);
const focusedText = (page) => page.evaluate(() => document.activeElement.textContent);
const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};
const selectedCount = async (page) =>
  Number((await page.textContent('#range')).match(/([\d,]+) samples/)[1].replaceAll(',', ''));

// The widest box with that name, in the window's coordinates.
function boxOf(page, name) {
  return page.evaluate(async (wanted) => {
    const { flame } = await started;
    const boxes = flame.rows.flat().filter((each) => flame.boxes.nameOf(each) === wanted);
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

async function drag(page, x, y, right, down) {
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + right, y + down);
  await page.mouse.up();
}

// The share of the overview's middle row of pixels that has been drawn on.
function overviewCover(page) {
  return page.$eval('#overview', (canvas) => {
    const { data } = canvas.getContext('2d').getImageData(0, canvas.height * 0.7, canvas.width, 1);
    return data.filter((alpha, index) => index % 4 === 3 && alpha).length / canvas.width;
  });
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
    assert.equal((await fragment(page)).get('frames'), 'all');
    assert.notDeepEqual((await boxOf(page, 'split')).colour, hot.colour);
    await page.keyboard.press('i');
    assert.equal((await boxOf(page, 'hot')).depth, 1);
    assertNear((await boxOf(page, 'cold')).share, expected.mixedSelf.cold, 0.001);
    await page.keyboard.type('if');

    const cold = await boxOf(page, 'cold');
    await page.mouse.dblclick(cold.x, cold.y);
    assert.equal((await boxOf(page, 'cold')).share, 1);
    await page.keyboard.type('t/cold\n');
    assertNear(
      parseFloat(await page.textContent('#matches')),
      100 * expected.total.calls_cold,
      0.1,
    );
    await page.reload();
    await ready(page);
    assert.equal((await boxOf(page, 'cold')).share, 1);
    assert.equal(await page.inputValue('#search'), 'cold');
    assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
    assert.ok(await page.isHidden('#code'));
    for (let i = 0; i < 2; i++) await page.keyboard.press('Escape');
    assert.equal(`${await fragment(page)}`, 'theme=dark');

    await page.keyboard.press('1');
    for (const key of ['Up', 'Up', 'Down', 'Right', 'Down'])
      await page.keyboard.press(`Arrow${key}`);
    await page.keyboard.press('Enter');
    await page.waitForFunction(() => document.getElementById('code-name').textContent === 'cold');
    assert.ok(await page.isVisible('#code'));
    await page.goBack();
    await page.waitForSelector('#code', { state: 'hidden' });

    await page.keyboard.press('3');
    const rows = await cells(page, '#function-table tbody tr');
    for (const [index, name] of ['hot', 'cold'].entries()) {
      assert.equal(rows[index][5].split(' ')[0], name);
      assertNear(parseFloat(rows[index][0]), 100 * expected.self[name], 0.06);
    }
    await page.click('th button:text("Total")');
    const totals = (await cells(page, '#function-table tbody tr')).map((row) => parseFloat(row[2]));
    assert.deepEqual(
      totals,
      [...totals].sort((a, b) => b - a),
    );
    await page.click('#frames [value=all]');
    await page.click('#function-table tr[title=calls_hot]');
    assert.match((await cells(page, '#relatives div:first-child tbody tr'))[0][2], /^call /);
    assert.match((await cells(page, '#relatives div:last-child tbody tr'))[0][2], /^hot /);
    await page.keyboard.press('4');
    assert.match(await page.innerText('#health'), /of stacks complete/);
  },

  async searching(page) {
    await page.keyboard.type('/^(hot|cold)$');
    assert.match(await page.textContent('#matches'), /in 2 functions/);
    await press(page, 'Enter');
    assert.match(await page.innerText('#tooltip'), /^hot/);
    await press(page, 'n');
    assert.match(await page.innerText('#tooltip'), /^cold/);
    assert.match(await page.textContent('#matches'), /2 of 2/);
    await page.goBack();
    await page.waitForSelector('#found', { state: 'hidden' });
    assert.equal(await page.inputValue('#search'), '');
    await page.goForward();
    await page.waitForSelector('#found');

    await press(page, '2', 'N');
    assert.match(await focusedText(page), /cold/);
    await press(page, 'ArrowLeft', 'ArrowLeft');
    assert.match(await focusedText(page), /▸calls_cold/);
    await press(page, 'ArrowRight', 'z');
    assert.deepEqual(await page.locator('#crumbs button').allTextContents(), ['all', 'calls_cold']);
    const [top] = await cells(page, '#tree tbody tr');
    assertNear(parseFloat(top[0]), 100 * expected.total.calls_cold, 0.06);
    await page.fill('#search', 'cold[');
    assert.equal(await page.textContent('#matches'), 'No function matches');
    assert.deepEqual(await page.evaluate('[formatShare(4, 1e5), formatShare(1, 1e3)]'), [
      '0.004%',
      '0.1%',
    ]);
  },

  // Links that have no `frames` name the boxes of the folded graph, unless they say otherwise.
  async earlierLinks(page) {
    for (const [frames, rest] of Object.entries({ folded: '', all: '&folded=false' })) {
      await page.click(`#frames [value=${frames}]`);
      const { x, y } = await boxOf(page, 'cold');
      await page.mouse.dblclick(x, y);
      const zoom = (await fragment(page)).get('zoom');
      await page.click('#frames [value=language]');
      await page.goto(`file://${expected.page}#zoom=${zoom}${rest}`);
      await page.waitForSelector(`#frames [value=${frames}][aria-pressed=true]`);
      assert.equal((await boxOf(page, 'cold')).share, 1);
    }
  },

  // The box lies where the code panel opens, and the panel has opened by the second click.
  async deepZoom(page) {
    const { x, y, name, depth } = await page.evaluate(async () => {
      const { flame } = await started;
      const box = flame.rows[18][0];
      const { left, top } = flame.canvas.getBoundingClientRect();
      const y = top + flame.topOf(box.depth) + 9;
      return {
        x: left + box.x + box.width / 2,
        y,
        name: flame.boxes.nameOf(box),
        depth: box.depth,
      };
    });
    await page.mouse.click(x, y);
    await page.waitForSelector('#source tbody tr');
    assert.ok((await page.locator('#code').boundingBox()).y < y);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    assert.equal((await fragment(page)).get('zoom').split('.').length, depth);
    await page.reload();
    await ready(page);
    const zoomed = await boxOf(page, name);
    assert.ok(zoomed.share === 1 && zoomed.y < (await page.locator('#flame').boundingBox()).y + 20);
    await page.click('#crumbs button:has-text(" more")');
    assert.equal(await page.locator('#crumbs button').count(), depth + 1);
    await page.locator('#crumbs button').nth(3).click();
    assert.equal((await fragment(page)).get('zoom').split('.').length, 3);
  },

  async timeline(page) {
    const { x, y, width } = await page.locator('#overview').boundingBox();
    await drag(page, x + width / 2, y + 40, -width / 2 - 20, 0);
    assertNear(Number((await fragment(page)).get('to')), expected.half, expected.half / 200);
    await page.evaluate((to) => (location.hash = `to=${to}`), expected.half);
    await page.reload();
    await ready(page);
    assertNear(await selectedCount(page), expected.early, 1);
    await page.press('#overview', 'ArrowRight');
    assert.ok(Number((await fragment(page)).get('from')) > 0);
    await page.click('#zoom-in');
    const view = await fragment(page);
    await drag(page, x + width / 2, y + 40, width / 2 + 5, 0);
    const middle = (Number(view.get('left')) + Number(view.get('right'))) / 2;
    assertNear(Number((await fragment(page)).get('from')), middle, expected.half / 200);
    await page.click('#reset');
    assert.match(
      await page.textContent('#lanes button'),
      new RegExp(`${expected.thread.pid}main$`),
    );
    assert.equal(await page.locator('#lanes .tag').count(), 1);
    await page.click(`#lanes button:has-text("${expected.thread.tid}")`);
    assert.equal(await selectedCount(page), expected.thread.self);
  },

  async code(page) {
    await openCode(page, expected.name);
    const hottest = (rows) =>
      rows.sort((a, b) => (parseFloat(b[0]) || 0) - (parseFloat(a[0]) || 0))[0];
    const line = hottest(await cells(page, '#source tbody tr'));
    assert.ok(parseFloat(line[0]) > 70);
    assert.equal(line.at(-2), `${expected.line}`);
    assert.match(line.at(-1), /HOT$/);
    assert.equal(
      hottest(await cells(page, '#assembly tbody tr'))[4].split(' ')[0],
      expected.mnemonic,
    );
    await page.click('#source tr:has-text("// HOT")');
    const places = (await cells(page, '#assembly .is-chosen')).map((row) => row[5]).filter(Boolean);
    assert.deepEqual([...new Set(places)], [`line ${expected.line}`]);
    assert.match(await page.innerText('#versions'), /turbofan/);

    for (const [id, right, down] of [
      ['code', 0, -80],
      ['assembly', -80, 0],
    ]) {
      const before = await page.locator(`#${id}`).boundingBox();
      await drag(page, before.x + (down ? 90 : 0), before.y + (down ? -1 : 90), right, down);
      const after = await page.locator(`#${id}`).boundingBox();
      assertNear(after.width + after.height - before.width - before.height, 80, 2);
    }
    const isCutOff = (all) => all.some((cell) => cell.scrollWidth > cell.clientWidth + 1);
    assert.ok(!(await page.$$eval('#code td', isCutOff)));

    await page.focus('#flame-canvas');
    await press(page, 'c');
    assert.match(await focusedText(page), /HOT$/);
    await press(page, 'ArrowUp');
    assert.ok((await focusedText(page)).includes(`${expected.line - 1}`));
    await press(page, 'c', 'ArrowDown', 'Enter');
    assert.equal(await focusedPart(page), 'assembly');
    assert.ok(await page.$eval(':focus', (row) => row.matches('tr.is-chosen')));
    await press(page, 'Escape');
    assert.equal(await focusedPart(page), 'flame-canvas');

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
    await page.keyboard.type('/script\n2n');
    assert.ok((await page.textContent('#tree')).includes(expected.name));
    await page.keyboard.press('3');
    assert.ok((await page.textContent('#functions')).includes(expected.name));
    assert.ok((await page.title()).includes('onerror'));
    await page.goto(
      `file://${expected.page}#zoom=x.9e9&function=99999999&tab=<img>&threads=-1&sort=<i>&frames=x&left=9&right=2&code=7`,
    );
    assert.equal(await page.locator('img').count(), 0);
    assert.equal(await page.evaluate(() => window.broken), undefined);
  },

  async waits(page) {
    assert.equal(await selectedCount(page), expected.all);
    assertNear(
      parseFloat((await page.textContent('#legend')).match(/Off the CPU (.*?%)/)[1]),
      expected.offShare,
      0.1,
    );
    await page.selectOption('#cpu', 'off');
    assert.equal(await selectedCount(page), expected.off);
    await page.evaluate(() => (location.hash += '&from=100000000'));
    await page.waitForSelector('#reset');
    assertNear(await selectedCount(page), expected.late, 1);
  },

  async jitEvents(page) {
    const box = await page.locator('#overview').boundingBox();
    const xOf = (time) => box.x + (box.width * time) / expected.duration;
    await page.mouse.move(xOf(expected.pause), box.y + 26);
    assert.match(await page.innerText('#tooltip'), /Paused for .* ms: <i>sweep/);
    await page.mouse.click(xOf(expected.pause), box.y + 26);
    await page.waitForSelector('#source td');
    assert.equal(await page.innerText('#code-name'), expected.paused);
    await page.keyboard.press('Escape');
    await page.mouse.click(xOf(expected.deoptimization), box.y + 19);
    await page.waitForSelector('#source .deoptimised');
    assert.equal(await page.innerText('#code-name'), 'loop');
    assert.match(await page.innerText('#source .deoptimised'), /deoptimised: <b>overflow/);
    await page.keyboard.type('5');
    const rows = await cells(page, '#compilations table:last-child tbody tr');
    assert.equal(rows.filter((row) => row[6].includes('<b>overflow, at loop.x:3')).length, 3);
    assert.match(await page.innerText('#compilations table'), /loop was compiled 4 times/);
    await page.click('#compilations tr[title=stuck]');
    await page.waitForFunction(() => document.getElementById('code-name').innerText === 'stuck');
  },

  async onlyWaits(page) {
    assert.ok((await overviewCover(page)) > 0.5);
    assert.doesNotMatch(await page.textContent('#shares'), /kernel/i);
  },

  async figures(page) {
    fs.writeFileSync(expected.output, JSON.stringify(await page.evaluate(readFigures)));
  },

  async empty(page) {
    await page.keyboard.type('i2/x\n354');
    assert.match(await page.innerText('#health'), /There are no samples/);
  },
};

(async () => {
  const browser = await chromium.launch({
    executablePath: expected.chromium,
    args: ['--disable-gpu'],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.stack));
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on(
      'request',
      (request) => /^(file|data|about):/.test(request.url()) || problems.push(request.url()),
    );
    for (const name of process.argv[2].split(',')) {
      await page.goto('about:blank');
      await page.goto(`file://${expected.page}`);
      await ready(page);
      await checks[name](page);
    }
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
})();
