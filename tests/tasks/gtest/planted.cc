// A GoogleTest program in which every test passes, until the variable PLANT names faults to plant.
// Each test that runs appends its process id and its name to the file that RAN names.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

static bool planted(const std::string &name)
{
    std::string all = std::string(",") + (getenv("PLANT") ? getenv("PLANT") : "") + ",";
    return all.find("," + name + ",") != std::string::npos;
}

static void hang()
{
    for (;;)
        pause();
}

#define DRIVER(name, ...)                                                                          \
    ((int (*)(...))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)

// As the stand-in for compute-sanitizer would report it.
static void report_finding()
{
    std::ofstream(getenv("REPORT"), std::ios::app) << getenv("FINDING");
}

static bool has_leaked, is_polluted, is_prepared, has_spoilt_suite;

TEST(EarlyDeathTest, Forks)
{
    EXPECT_DEATH(abort(), "");
}

TEST(EarlyDeathTest, Executes)
{
    testing::FLAGS_gtest_death_test_style = "threadsafe";
    EXPECT_EXIT(exit(planted("survives") ? 0 : 3), testing::ExitedWithCode(3), "");
}

TEST(Plain, Prepares)
{
    is_prepared = true;
    puts("a line of Prepares");
    SUCCEED();
}

TEST(Plain, Leaks)
{
    has_leaked |= planted("leak");
    if (planted("finding"))
        report_finding();
    if (planted("heap"))
        *(volatile char *)malloc(77) = 0;
}

TEST(Plain, Pollutes)
{
    is_polluted = planted("pollution");
}

TEST(Plain, Compares)
{
    EXPECT_EQ(planted("wrong") ? 3 : 2, 1 + 1) << "100% & more=" << getenv("TOP_SECRET");
}

TEST(Plain, Formats)
{
    auto odd = [](const char *, int) { return testing::AssertionFailure() << "its own words"; };
    if (planted("format"))
        EXPECT_PRED_FORMAT1(odd, 1);
}

TEST(Plain, Throws)
{
    if (planted("throw"))
        throw std::runtime_error("thrown");
}

TEST(Plain, Crashes)
{
    if (planted("segv"))
        raise(SIGSEGV);
}

TEST(Plain, Hangs)
{
    if (planted("hang"))
        hang();
}

TEST(Plain, Exits)
{
    if (planted("exit"))
        exit(0);
}

// The stand-in driver's kernel of this name leaves an error that every later call returns.
TEST(Plain, Launches)
{
    if (planted("illegal"))
        DRIVER(cuLaunchKernel, "illegal");
}

TEST(Plain, Waits)
{
    if (planted("cuda"))
        ASSERT_EQ(DRIVER(cuCtxSynchronize, 0), 0);
}

TEST(Plain, NeedsOthers)
{
    EXPECT_FALSE(is_polluted);
    EXPECT_TRUE(is_prepared || !planted("order"));
}

TEST(Plain, SeesNoLibrary)
{
    EXPECT_STREQ(getenv("LD_PRELOAD"), planted("preload") ? "libm.so.6" : nullptr);
}

TEST(Plain, DISABLED_Fails)
{
    FAIL();
}

#ifdef GTEST_SKIP
TEST(Plain, Skips)
{
    GTEST_SKIP() << "Failed to find what it needs";
}

TEST(Plain, CountsDevices)
{
    if (planted("two") && !strchr(getenv("CORDON_DEVICE"), ','))
        GTEST_SKIP() << "needs at least 2 GPUs";
}
#endif

struct Fixture : testing::Test {
    static void SetUpTestCase()
    {
        ASSERT_FALSE(planted("setup"));
#ifdef GTEST_SKIP
        if (planted("setup-skip"))
            GTEST_SKIP() << "no such feature";
#endif
    }
    static void TearDownTestCase()
    {
        EXPECT_FALSE(has_spoilt_suite);
    }
};

TEST_F(Fixture, Spoils)
{
    has_spoilt_suite = planted("teardown");
}

TEST_F(Fixture, Follows)
{
}

template <class T> struct Typed : testing::Test {};
using Types = testing::Types<int, float>;
TYPED_TEST_CASE(Typed, Types);

TYPED_TEST(Typed, Halves)
{
    EXPECT_TRUE(!planted("typed") || TypeParam(1) / 2 > 0);
}

struct Many : testing::TestWithParam<int> {};

TEST_P(Many, HasANameThatIsLongEnoughToFillAFilterSoon)
{
    // It ends only once a later test, which its own process was to run, has begun in another.
    if (planted("blocker") && GetParam() == 1)
        while (access("released", F_OK))
            usleep(10000);
    if (planted("blocker") && GetParam() == 9)
        std::ofstream("released") << "";
    has_leaked |= planted("blocker") && GetParam() == 0;
    EXPECT_TRUE(!planted("parameter") || GetParam() != 7);
}

INSTANTIATE_TEST_CASE_P(Sizes, Many, testing::Range(0, getenv("MANY") ? atoi(getenv("MANY")) : 10));

struct Surroundings : testing::Environment {
    void SetUp() override
    {
        ASSERT_FALSE(planted("environment"));
        void *context;
        if (planted("cuda") && !DRIVER(cuInit, 0))
            DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
#ifdef GTEST_SKIP
        if (planted("environment-skip"))
            GTEST_SKIP() << "no GPU here";
#endif
    }
    void TearDown() override
    {
        if (planted("in-environment"))
            EXPECT_FALSE(has_leaked);
        if (has_leaked && planted("in-finding"))
            report_finding();
        if (has_leaked && planted("in-hang"))
            hang();
    }
};

struct Recorder : testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo &test) override
    {
        if (getenv("RAN"))
            std::ofstream(getenv("RAN"), std::ios::app)
                << getpid() << " " << test.test_case_name() << "." << test.name() << "\n";
    }
};

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    testing::AddGlobalTestEnvironment(new Surroundings);
    testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();
    listeners.Append(new Recorder);
    if (planted("silent"))
        delete listeners.Release(listeners.default_result_printer());
    if (planted("noise"))
        puts("Found one device.\n  Stand-in");
    if (planted("shuffle"))
        testing::FLAGS_gtest_shuffle = testing::FLAGS_gtest_random_seed = 1;
    int status = RUN_ALL_TESTS();
    return planted("status") || (has_leaked && planted("in-main")) ? 5 : status;
}
