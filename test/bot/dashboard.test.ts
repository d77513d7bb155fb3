// The dashboard in a real browser, signed in through the real Gitea.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { migration, useBot, version, yaml } from '../support/bots.ts';
import { CHROMIUM, launchBrowser } from '../support/browser.ts';
import { deployment } from '../support/objects.ts';

describe.skipIf(!CHROMIUM)('the dashboard', () => {
  const rig = useBot({ kinds: ['gitea'] });
  let browser: any;
  let shop: any;
  beforeAll(async () => {
    browser = await launchBrowser();
    const files = { ...version(1), ...version(1, 'ledger'), 'shop/web.yaml': yaml(deployment('web', '1.0')) };
    shop = await rig.newRepo('gitea', { files, apps: [{ name: 'shop' }, { name: 'ledger' }] });
    await shop.start('staging');
  });
  afterAll(() => browser?.close());

  async function signIn(user, options = {}) {
    const page = await (await browser.newContext(options)).newPage();
    await page.goto(rig.bot.url);
    await page.getByRole('link', { name: 'Sign in with Gitea' }).click();
    await page.fill('#user_name', user);
    await page.fill('#password', shop.forge.login.password);
    await page.keyboard.press('Enter');
    await page.waitForURL((url) => url.origin === rig.bot.url || url.pathname.includes('oauth'));
    if (!page.url().startsWith(rig.bot.url)) await page.click('#authorize-app');
    await page.waitForURL(`${rig.bot.url}/`);
    return page;
  }
  const shows = (page, words) =>
    expect.poll(() => page.innerText('body'), { timeout: 30_000 }).toMatch(words);

  it('shows apps by environment, live, down to the pods, and loads nothing from elsewhere', async () => {
    const page = await signIn('reader');
    const foreign: string[] = [];
    page.on('request', (request) => request.url().startsWith(rig.bot.url) || foreign.push(request.url()));
    await shows(page, /shop.*Healthy.*web:1\.0.*Not deployed/s);
    await shop.command('/hold staging <img src=x onerror=alert(1)>');
    await shows(page, 'Held by maintainer: <img src=x');
    expect(await page.locator('img').count()).toBe(0);
    await shop.command('/release staging');
    await expect.poll(() => page.innerText('body'), { timeout: 30_000 }).not.toMatch('Held by');

    await page.getByLabel('Filter').pressSequentially('web:1');
    await expect.poll(() => page.innerText('main'), { timeout: 30_000 }).not.toMatch('ledger');
    const { number, commit } = await shop.land({ ...version(2), ...migration('hang') });
    await shows(page, 'Rolling out');
    await page.getByRole('link', { name: 'shop', exact: true }).focus();
    await page.keyboard.press('Enter');
    await shows(page, /Deployment\/web.*Pod\/web-.*Drift.*History/s);
    await page.getByRole('link', { name: 'Latest rollout' }).first().click();
    await shows(page, 'migrate');
    const links = await page.locator('a').evaluateAll((all) => all.map(({ href }) => href));
    expect(links).toEqual(
      expect.arrayContaining([`${shop.repo.webUrl}/pulls/${number}`, `${shop.repo.webUrl}/commit/${commit}`]),
    );
    await shop.running('staging');
    await shop.finish('staging');
    await shows(page, 'succeeded');
    expect(foreign).toEqual([]);
  });

  it('fits a phone, in dark mode', async () => {
    const page = await signIn('author', { viewport: { width: 360, height: 700 }, colorScheme: 'dark' });
    await shows(page, 'web:1.0');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    const colour = await page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(Math.max(...colour.match(/\d+/g).slice(0, 3))).toBeLessThan(60);
  });

  it('tells a stranger nothing, signed in or not', async () => {
    const app = `${rig.bot.url}/ui/app?repository=${shop.repo.name}&name=shop`;
    const page = await signIn('stranger');
    expect(await page.content()).not.toMatch(/ledger|acme/);
    expect((await page.goto(app)).status()).toBe(404);
    await page.goto(rig.bot.url);
    await page.getByRole('button', { name: 'Sign out' }).click();
    await shows(page, 'Sign in with Gitea');
    expect((await page.goto(app)).status()).toBe(401);
    const forged = await fetch(`${rig.bot.url}/ui/login/gitea/callback?code=a&state=b`, {
      redirect: 'manual',
    });
    expect([forged.status, forged.headers.get('set-cookie')]).toEqual([
      401,
      expect.not.stringContaining('wavegate_session'),
    ]);
  });
});
