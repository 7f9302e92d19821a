// Functions whose lines and names the tests know.
__attribute__((objc_root_class))
@interface Player {
    Class isa;
    void (^_onEnd)(void);
}
@end

volatile long played;

static inline void count(long by) { played += by; }

@implementation Player
- (void)play {
    _onEnd = ^{
        count((long)self);
    };
}
@end

// The linker folds these into one.
void twin(void) { played = 7; }
void otherTwin(void) { played = 7; }

// Closures and their forwarders, as swiftc names them. The second closure is only ever inlined.
__attribute__((noinline)) void called(void) __asm("_$s5Music4DeckC4loadyyFyycfU_");
void called(void) { count(2); }
static inline void inlined(void) { count(3); }
void toCalled(void) __asm("_$s5Music4DeckC4loadyyFyycfU_TA.7");
void toInlined(void) __asm("_$s5Music4DeckC4loadyyFyycfU0_TA");
void thunk(void) __asm("_$sIeg_IeyB_TR");

int main(void) { return 0; }

#line 0 "<compiler-generated>"
void toCalled(void) { called(); } void thunk(void) { played = 5; } void toInlined(void) { played = 4; inlined(); }
