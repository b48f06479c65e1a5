# Model-written and model-labelled. Each case is a line of code and its defects; each defect is a
# list of "title | body" in different reviewers' words. Merging was tuned on `tuning` alone.
tuning:
- code: 'rows = db.execute(f"SELECT * FROM users WHERE name = {name}").fetchall()'
  defects:
  - - SQL injection via name | `name` comes from the request and is interpolated into the query, so an attacker can read any table. Use a parameterized query.
    - Unsanitized input in query string | The f-string puts user-controlled text straight into SQL. Pass it as a bound parameter.
    - User can run arbitrary SQL | Supplying `' OR 1=1 --` as the name returns every user.
  - - Query loads every matching row into memory | fetchall() with no LIMIT is unbounded; a common name returns millions of rows.
    - Missing pagination on user search | There is no limit on the result size, so large tables will exhaust memory.
- code: 'return sum(scores) / len(scores)'
  defects:
  - - ZeroDivisionError on empty scores | When `scores` is empty, len is 0 and the function raises.
    - Average crashes for an empty list | A student with no results makes this divide by zero. Return 0 or None first.
    - No guard for empty input | Passing [] raises an exception because the length is zero.
  - - None entries break sum() | Ungraded work is stored as None, and sum raises TypeError on it.
    - TypeError when a score is missing | scores may contain None for ungraded assignments. Filter them out.
- code: 'data = json.load(open(path))'
  defects:
  - - File handle is never closed | open() is not in a with block, so the descriptor stays open until garbage collection.
    - Resource leak | The file opened here leaks. Use a context manager.
  - - Path traversal through path | `path` is taken from the URL, so ../../etc/passwd can be read.
    - Caller can read arbitrary files | Nothing confines the path to the data directory; `..` segments escape it.
  - - Invalid JSON is not handled | A corrupt file raises JSONDecodeError and the request ends in a 500.
    - Uncaught JSONDecodeError | Malformed content crashes the handler. Catch it and return a clear error.
- code: 'for i in range(len(items) + 1):'
  defects:
  - - Off-by-one in loop bound | The last iteration indexes items[len(items)] and raises IndexError.
    - Loop reads past the end of items | range goes one too far, so the final access is out of range.
    - IndexError on final iteration | Drop the + 1.
- code: 'resp = requests.get(url, verify=False)'
  defects:
  - - TLS verification disabled | verify=False accepts any certificate, which permits man-in-the-middle attacks.
    - Certificate is not checked | Anyone on the network can impersonate the server. Remove verify=False.
  - - No timeout on HTTP request | If the server stalls, the worker blocks forever.
    - Request can hang indefinitely | requests has no default timeout. Pass one.
  - - SSRF through user-supplied url | The URL comes from the webhook form, so it can point at internal services.
    - Server fetches any address the user gives | An attacker can reach internal hosts. Check the URL against an allowlist.
- code: 'self.count = self.count + 1'
  defects:
  - - Race condition on count | Two threads can read the same value and one increment is lost.
    - Counter update is not atomic | Workers call this concurrently without a lock, so totals come out too low.
    - Increment needs the lock | Every other access to count holds self._lock; this read-modify-write doesn't, and updates can be lost between threads.
  - - Failed jobs are counted as done | The counter goes up before the job's status is checked, so the success rate is inflated.
    - count includes failures | This runs even if the job failed, so the dashboard overstates successes.
- code: 'if (token == expected) {'
  defects:
  - - Token comparison is not constant-time | Response times reveal how many leading bytes match. Use crypto.timingSafeEqual.
    - Timing attack on API token | == returns at the first differing character, letting an attacker guess the token byte by byte.
  - - Auth passes when both are undefined | If API_TOKEN is unset and the header is absent, undefined == undefined lets the request in.
    - Missing env var disables authentication | With no token configured, expected is undefined, and a request without the header is accepted.
- code: 'def add_tag(tag, tags=[]):'
  defects:
  - - Mutable default argument | The list is created once, so tags pile up across calls.
    - tags list is shared between calls | A second call with no tags sees the first call's values. Default to None.
  - - New public function has no tests | Nothing in the change exercises add_tag.
    - add_tag is untested | Add a test for the empty and the duplicate case.
- code: 'saveOrder(order);'
  defects:
  - - Missing await on saveOrder | The response is sent before the write finishes, and a rejection goes unhandled.
    - Floating promise | saveOrder is async but its promise is dropped, so failures are lost and the client sees success.
    - Order may not be saved before responding | The promise isn't awaited; the handler returns 200 even if the insert fails.
  - - Order is saved without an ownership check | order.userId comes from the body, so one user can write another user's orders.
    - IDOR in order update | Nothing verifies that the order belongs to the authenticated user.
- code: 'f, _ := os.Create(name)'
  defects:
  - - Error from os.Create is ignored | If creation fails f is nil and the next write panics.
    - Unchecked error | The error is discarded with _, so a permission failure goes unnoticed.
  - - Existing file is truncated | Create overwrites an earlier export with the same name without warning.
    - Export silently overwrites previous data | If the file already exists its content is destroyed. Use O_EXCL.
- code: 'expires = datetime.now() + timedelta(seconds=ttl_ms)'
  defects:
  - - ttl_ms is treated as seconds | The value is in milliseconds, so sessions last 1000 times too long.
    - Wrong unit for the TTL | A 30 minute lifetime becomes about 20 days, since milliseconds are passed as seconds.
  - - Naive datetime compared with UTC | now() is local time while the check uses utcnow(), so expiry is off by the server's offset.
    - Expiry depends on the server's time zone | Use datetime.now(timezone.utc).
- code: 'if user.is_admin or not user.is_active:'
  defects:
  - - Inactive users get admin access | The `not` makes every deactivated account pass this check.
    - Condition is inverted for is_active | It should be `is_admin and is_active`; as written, disabled accounts are let in.
    - Deactivated accounts bypass the permission check | Any user who is not active enters the admin branch.
  - - user may be None | For anonymous requests current_user() returns None and this raises AttributeError.
    - Crash for anonymous visitors | No null check before reading is_admin.
- code: 'el.innerHTML = comment.text;'
  defects:
  - - Stored XSS in comments | comment.text is written to the DOM unescaped.
    - Comment text is rendered as raw HTML | A comment containing a script tag or an onerror handler runs in every reader's browser. Use textContent.
    - HTML injection | User content is assigned to innerHTML without escaping, allowing cross-site scripting.
- code: 'total += Price.objects.get(sku=item.sku).amount'
  defects:
  - - N+1 queries in cart total | One query is made for each item. Fetch all the prices at once.
    - Database hit inside the loop | A cart of 200 items makes 200 round trips; use a single filter(sku__in=...) query.
  - - Quantity is left out of the total | Buying three of an item charges for one.
    - Total ignores item.quantity | The amount should be multiplied by the quantity, or customers are undercharged.
  - - DoesNotExist for a discontinued SKU | get() raises if the price was removed, and checkout fails with a 500.
    - Unhandled missing price | A SKU with no Price row throws DoesNotExist.
- code: 'log.info("login %s %s", email, password)'
  defects:
  - - Password is written to the log | Anyone with log access sees credentials in plaintext.
    - Sensitive data logged | Remove the password from this message.
- code: 'except Exception: pass'
  defects:
  - - Errors are silently swallowed | A failed payment looks like a success to the caller.
    - Broad except hides failures | Catch the specific error, log it and re-raise.
  - - Transaction isn't rolled back | After a failure the session stays in a half-written state.
    - Missing rollback on failure | The first insert remains pending and is committed by the next request.
- code: 'cache[key] = render(page, user)'
  defects:
  - - Cache key omits the user | The page is rendered per user but cached by URL, so one user's page is served to another.
    - Personalised pages leak between users | key has only the path. The next visitor gets the first user's content.
  - - Cache grows without bound | Entries are never evicted, so memory climbs until the process is killed.
    - Memory leak in page cache | Nothing removes old entries. Use an LRU with a size limit.
- code: 'send(account.email, template.subject)'
  defects:
  - - account may be None | find() returns None for an unknown id, and this raises AttributeError.
    - Null dereference of account | Deleted accounts aren't found, so the job crashes here.
  - - Missing null check on template | No template exists for new locales.
    - template is None for an unsupported language | The lookup has no fallback to English.
held_out:
- code: 'subprocess.run("convert " + filename + " out.png", shell=True)'
  defects:
  - - Command injection through filename | An upload named `a; rm -rf ~` is executed by the shell.
    - Shell runs attacker-controlled text | filename is concatenated into a command with shell=True. Pass a list of arguments.
    - Unquoted filename in shell command | Spaces or metacharacters in the name change the command.
  - - Exit status of convert is not checked | If the conversion fails, a stale or missing out.png is returned. Pass check=True.
    - Failed conversion is silently ignored | run() doesn't raise on a non-zero exit code.
  - - Fixed output name collides | Two simultaneous requests both write out.png and get each other's image.
    - Concurrent uploads overwrite out.png | Use a temporary file for each request.
- code: 'digest = hashlib.md5(password.encode()).hexdigest()'
  defects:
  - - Passwords hashed with MD5 | MD5 is fast and broken; use bcrypt or argon2.
    - Weak, unsalted password hash | A stolen table can be cracked with rainbow tables in minutes.
- code: 'const page = items.slice(n * size, n * size + size - 1);'
  defects:
  - - Each page drops its last item | slice's end is exclusive, so subtracting 1 skips one element on every page.
    - Off-by-one in pagination | Pages have size - 1 entries and some records are never shown.
  - - Negative page number is accepted | n comes from the query string; -1 slices from the end of the array.
    - n is not validated | A negative or NaN page gives surprising results rather than a 400.
- code: 'mu.Lock(); if !ok { return err }'
  defects:
  - - Mutex is not released on the error path | The early return skips Unlock, so the next caller blocks forever.
    - Deadlock after a failed lookup | Returning here leaves mu locked. Use defer mu.Unlock().
  - - err is nil here | ok is false but err was never set, so the caller is told that it succeeded.
    - Not-found is reported as success | The returned error is always nil on this branch.
- code: 'config = yaml.load(body, Loader=yaml.Loader)'
  defects:
  - - Unsafe YAML deserialization | The full loader builds arbitrary Python objects from the request body.
    - Remote code execution via yaml.load | A `!!python/object/apply` tag runs any function. Use safe_load.
  - - Empty body gives None | An empty document loads as None and config["name"] then raises TypeError.
    - Crash on an empty document | config is None if the body is blank.
- code: 'int mid = (low + high) / 2;'
  defects:
  - - Integer overflow computing mid | low + high can exceed Integer.MAX_VALUE and become negative.
    - Midpoint goes negative for huge arrays | The sum wraps around past 2^31. Use low + (high - low) / 2.
- code: 'while not client.send(msg): time.sleep(1)'
  defects:
  - - Retry loop never gives up | If the broker is down for good this loops forever.
    - No cap on retries | A permanent failure makes an infinite loop. Limit the attempts and back off.
  - - time.sleep blocks the event loop | This is an async handler, so every other request stalls.
    - Blocking sleep in a coroutine | Use await asyncio.sleep, or the whole server freezes while waiting.
  - - Message may be delivered twice | send() also returns False on a lost acknowledgement, and there is no idempotency key.
    - Retries produce duplicate messages | Resending isn't idempotent when only the ack was lost.
- code: 'cents = int(float(amount) * 100)'
  defects:
  - - Floating point loses a cent | 19.99 * 100 is 1998.999..., which int truncates to 1998.
    - Money conversion has rounding errors | Use Decimal; some prices are charged one cent short.
  - - ValueError for non-numeric amount | Text such as "12,50" raises and gives a 500.
    - amount isn't validated | Malformed input from the form crashes float().
- code: 'useEffect(() => { setInterval(() => poll(id), 1000); }, []);'
  defects:
  - - Interval is never cleared | Polling goes on after the component unmounts.
    - Timer leak on unmount | Return a cleanup function that calls clearInterval.
  - - Stale id in the effect | id is missing from the dependency array, so it keeps polling the first one.
    - Effect doesn't re-run when id changes | The closure captures the initial id because the dependencies are empty.
- code: 'for job in jobs: jobs.remove(job) if job.done else None'
  defects:
  - - List is modified while iterating | Removing an element skips the one after it, so some finished jobs remain.
    - Consecutive done jobs are skipped | remove() shifts the list under the iterator. Iterate over a copy.
  - - Quadratic cleanup | remove is O(n) for each job, which is slow for large queues.
    - O(n^2) removal | A comprehension would do this in one pass.
- code: 'ALTER TABLE orders ADD COLUMN region text NOT NULL;'
  defects:
  - - Migration fails on existing rows | A NOT NULL column with no default can't be added to a table that has data.
    - NOT NULL column needs a default | orders is not empty in production, so this statement errors.
  - - No index on region | The new report filters by region and will scan the whole table.
    - Filtering by region does a full table scan | Add an index in this migration.
- code: 'code = str(random.randint(0, 9999))'
  defects:
  - - Reset code is predictable | random is not cryptographically secure. Use secrets.
    - Insecure random number generator | Mersenne Twister output can be predicted from earlier codes.
  - - Leading zeros are lost | 42 becomes "42" but the form demands four digits.
    - Code can be shorter than four digits | Pad it with zfill(4).
- code: 'strcpy(buf, argv[1]);'
  defects:
  - - Stack buffer overflow | An argument longer than 64 bytes overruns buf.
    - Unbounded copy into fixed-size buffer | strcpy doesn't check the length, so long input corrupts the stack.
  - - argv[1] may be NULL | With no arguments this dereferences a null pointer.
    - argc isn't checked | Running the program without an argument segfaults.
- code: 'def fetch_user(user_id, *, session):'
  defects:
  - - Required session parameter breaks callers | billing.py and cli.py still call fetch_user(id) and will raise TypeError.
    - Breaking change to the signature | Existing callers don't pass session.
  - - Docstring is out of date | It doesn't mention the session argument.
    - session is undocumented | Describe the new parameter in the docstring.
